// Package console tests the web console in headless Chromium, against the built
// binary. Its tests have the build tag peers.
package console
