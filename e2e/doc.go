// Package e2e tests the built binary from outside, as real processes on loopback.
//
// Tests that need another program, such as Nomad, Vault or PostgreSQL, have the
// build tag "peers". With that tag everything runs in a network namespace that
// has only loopback.
package e2e
