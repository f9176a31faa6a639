// Package apica says where a server with automatic TLS leaves the certificate of
// its API's CA, so that the command line can hand it to clients.
package apica

import "path/filepath"

// Path returns the name of the PEM file, which holds no secret.
func Path(dataDir string) string { return filepath.Join(dataDir, "api-ca.pem") }
