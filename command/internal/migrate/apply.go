package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coffer/coffer/structs"
)

// Apply carries out a prepared plan, then reads everything back. It fails
// unless coffer then holds every object of the source; the steps tell which.
func (p *Plan) Apply(ctx context.Context) error {
	written := p.progress("Writing", len(p.Where(func(s *Step) bool { return s.Action.Writes() })))
	for _, kind := range kinds {
		steps := p.Where(func(s *Step) bool { return s.Kind == kind && s.Action.Writes() })
		if err := attempt(ctx, steps, written, p.write); err != nil {
			return err
		}
	}
	steps := p.Where(func(s *Step) bool { return s.Action.carries() && s.Error == "" })
	if err := attempt(ctx, steps, p.progress("Reading back", len(steps)), p.readBack); err != nil {
		return err
	}
	if missing := p.Where(func(s *Step) bool { return !s.Verified }); len(missing) > 0 {
		return fmt.Errorf("the migration is incomplete: coffer lacks %d of the source's %d objects", len(missing), len(p.Steps))
	}
	return nil
}

// attempt notes each step's failure and goes on, unless the rest would fail too.
func attempt(ctx context.Context, steps []*Step, done func(), do func(context.Context, *Step) error) error {
	_, err := inParallel(ctx, steps, done, func(ctx context.Context, s *Step) (struct{}, error) {
		_, err := patiently(ctx, func() (struct{}, error) { return struct{}{}, do(ctx, s) })
		if err == nil || ctx.Err() != nil {
			return struct{}{}, ctx.Err()
		}
		s.Error = err.Error()
		if errors.Is(err, structs.ErrUnavailable) || errors.Is(err, structs.ErrPermissionDenied) {
			return struct{}{}, fmt.Errorf("coffer: %w", err)
		}
		return struct{}{}, nil
	})
	return err
}

func (p *Plan) write(ctx context.Context, s *Step) error {
	if i := slices.IndexFunc(s.needs, func(need *Step) bool { return need.Error != "" }); i >= 0 {
		return fmt.Errorf("not written, as its %s %q failed", s.needs[i].Kind, s.needs[i].Name)
	}
	err := s.object.write(ctx, p.target)
	if errors.Is(err, structs.ErrOutcomeUnknown) && p.readBack(ctx, s) == nil {
		return nil // it did arrive
	}
	return err
}

func (p *Plan) readBack(ctx context.Context, s *Step) error {
	found, err := s.object.compare(ctx, p.target)
	if err == nil && found != Equal {
		err = errors.New("it does not read back from coffer as it is in the source")
	}
	s.Verified = err == nil
	return err
}
