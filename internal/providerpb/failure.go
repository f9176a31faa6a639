// Package providerpb is the protocol between a server and its provider plugins.
package providerpb

import (
	"errors"

	"github.com/coffer/coffer/structs"
)

// The kinds of failure that cross the protocol. Package sdk/provider exports and
// explains them.
var (
	ErrInvalid     = errors.New("invalid")
	ErrDenied      = errors.New("denied")
	ErrUnavailable = errors.New("unavailable")
	ErrTaken       = errors.New("taken")
	ErrAbsent      = errors.New("absent")
	ErrSuperseded  = errors.New("superseded")
	ErrMismatch    = errors.New("mismatch")
)

var kinds = []error{
	Failure_KIND_INVALID:     ErrInvalid,
	Failure_KIND_DENIED:      ErrDenied,
	Failure_KIND_UNAVAILABLE: ErrUnavailable,
	Failure_KIND_UNSUPPORTED: errors.ErrUnsupported,
	Failure_KIND_TAKEN:       ErrTaken,
	Failure_KIND_ABSENT:      ErrAbsent,
	Failure_KIND_SUPERSEDED:  ErrSuperseded,
	Failure_KIND_MISMATCH:    ErrMismatch,
}

// KindOf returns the kind that err matches, which is unknown if there is none.
func KindOf(err error) Failure_Kind {
	for kind, sentinel := range kinds {
		if sentinel != nil && errors.Is(err, sentinel) {
			return Failure_Kind(kind)
		}
	}
	return Failure_KIND_UNKNOWN
}

// Err returns the error that f describes, or nil for nil.
func (f *Failure) Err() error {
	switch {
	case f == nil:
		return nil
	case f.Kind <= Failure_KIND_UNKNOWN || int(f.Kind) >= len(kinds):
		return errors.New(f.Message)
	}
	return structs.Errorf(kinds[f.Kind], "%s", f.Message)
}
