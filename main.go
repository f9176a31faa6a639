// Coffer is a secrets server, its command-line client and its sidecar.
package main

import (
	"context"
	"os"

	"github.com/coffer/coffer/command"
)

func main() {
	os.Exit(command.Main(context.Background(), command.Process{
		Args:   os.Args[1:],
		Env:    os.Environ(),
		Stdin:  os.Stdin,
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	}))
}
