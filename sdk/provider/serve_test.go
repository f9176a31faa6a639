package provider

import (
	"context"
	"errors"
	"testing"

	"github.com/coffer/coffer/internal/providerpb"
)

func TestAPluginChecksAndEnforcesTheTimeoutItself(t *testing.T) {
	for _, seconds := range []uint32{0, 3601} {
		reply := run(t.Context(), &providerpb.Request{TimeoutSeconds: seconds}, func(context.Context, Request) error {
			t.Errorf("it ran with a timeout of %d", seconds)
			return nil
		})
		if err := reply.Failure.Err(); !errors.Is(err, ErrInvalid) {
			t.Errorf("a timeout of %d gave %v", seconds, err)
		}
	}
	reply := run(t.Context(), &providerpb.Request{TimeoutSeconds: 1}, func(ctx context.Context, _ Request) error {
		<-ctx.Done()
		return ctx.Err()
	})
	if got := reply.Failure; got.GetKind() != providerpb.Failure_KIND_UNKNOWN || got.GetMessage() != context.DeadlineExceeded.Error() {
		t.Errorf("an operation that outlasted its timeout gave %v", got)
	}
}
