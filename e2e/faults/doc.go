// Package faults runs a cluster of real processes under load while it kills,
// pauses and partitions them, and checks that no client ever sees the
// difference. Run it with "make test-faults". It needs Linux.
package faults
