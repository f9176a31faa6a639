package structs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// The kinds of failure. Every error that is the caller's business matches one
// of them under [errors.Is], on the server and in the client alike.
var (
	// ErrInvalid is a mistake in the request.
	ErrInvalid = errors.New("invalid request")
	// ErrPermissionDenied is a bad token, or a good one without the right.
	// Nomad's clients look for this exact text.
	ErrPermissionDenied = errors.New("Permission denied") //nolint:staticcheck // the capital is part of the protocol
	// ErrNotFound is an object that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict is a request that the current state does not allow, such as
	// a failed check-and-set.
	ErrConflict = errors.New("conflict")
	// ErrTooLarge is a request body over its limit.
	ErrTooLarge = errors.New("request too large")
	// ErrRefused is a write that a policy pack turned down.
	ErrRefused = errors.New("refused by policy")
	// ErrRateLimited asks the caller to slow down.
	ErrRateLimited = errors.New("too many requests")
	// ErrUnsupported is an operation that its target does not offer.
	ErrUnsupported = errors.ErrUnsupported
	// ErrUnavailable means that nothing was changed, and a retry is safe.
	ErrUnavailable = errors.New("unavailable")
	// ErrOutcomeUnknown means that a write may or may not have been applied.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Errorf is [fmt.Errorf] for an error that also matches kind, without the
// kind's text in its message.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, cause: fmt.Errorf(format, args...)}
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// maxFaultsShown keeps the reply to a hostile request small.
const maxFaultsShown = 256

// Faults collects the mistakes in a request, so that all are reported at once.
// The zero value is empty.
type Faults struct{ all *multierror.Error }

// Add records err, unless it is nil.
func (f *Faults) Add(err error) {
	if err == nil {
		return
	}
	if nested, ok := err.(faultList); ok { //nolint:errorlint // a wrapped list keeps its wrapper's text
		err = nested.list
	}
	f.all = multierror.Append(f.all, err)
}

// Addf records a mistake.
func (f *Faults) Addf(format string, args ...any) { f.Add(fmt.Errorf(format, args...)) }

// Err returns nil, or an [ErrInvalid] that names every mistake.
func (f *Faults) Err() error {
	if f.all.ErrorOrNil() == nil {
		return nil
	}
	f.all.ErrorFormat = formatFaults
	return faultList{f.all}
}

type faultList struct{ list *multierror.Error }

func (e faultList) Error() string   { return e.list.Error() }
func (e faultList) Unwrap() []error { return []error{ErrInvalid, e.list} }

func formatFaults(faults []error) string {
	if len(faults) == 1 {
		return faults[0].Error()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d problems:", len(faults))
	for _, fault := range faults[:min(len(faults), maxFaultsShown)] {
		text.WriteString("\n  - " + strings.ReplaceAll(fault.Error(), "\n", "\n  "))
	}
	return text.String()
}
