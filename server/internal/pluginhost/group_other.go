//go:build !unix

package pluginhost

import (
	"os"
	"os/exec"
)

func ownGroup(*exec.Cmd)    {}
func killGroup(*os.Process) {}
