//go:build !unix

package audit

import "os"

// lock does nothing: servers run on Unix.
func lock(*os.File) error { return nil }
