package structs

import (
	"errors"
	"fmt"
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
