package usage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/durable"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

const (
	// handoverFile is in the data directory while the server is stopped. It holds the
	// marks that found no quorum, as those of the last server to stop cannot, and its
	// absence tells of a crash.
	handoverFile = "usage"
	// lastCommitTimeout is how long a shutdown waits for its commit.
	lastCommitTimeout = 2 * time.Second
)

// HandOver commits what the server holds, and leaves the rest in dir for its next run.
// Call it after the last request, and after the tasks have ended.
func (s *Service) HandOver(ctx context.Context, dir string) error {
	if _, known := s.store.Node.Leader(); known && s.store.Local().ClusterVersion() >= trackingVersion {
		ctx, cancel := context.WithTimeout(ctx, lastCommitTimeout)
		defer cancel()
		if s.commit(ctx, 0) == nil {
			_ = s.report(ctx, true) // the file says the same
		}
	}
	encoded, err := s.leftover(s.store.Local())
	if err == nil {
		err = durable.Replace(filepath.Join(dir, handoverFile), func(file *os.File) error {
			_, err := file.Write(encoded)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("keep the record of usage: %w", err)
	}
	return nil
}

func (s *Service) leftover(view *state.View) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.digest()
	runs := s.completes
	if stored, _ := state.Get[*storepb.UsageRun](view, s.store.Node.ID()); stored.Value.GetStartTime() == s.startTime {
		runs = []int64{s.startTime}
	}
	if s.inherited != nil && len(s.held) == 0 {
		return proto.Marshal(&storepb.UsageBatch{KeyId: s.inherited.KeyId, Ciphertext: s.inherited.Ciphertext, Gaps: s.lost, Runs: runs})
	}
	s.openInheritance(view)
	return s.encodeBatch(view, s.held, &storepb.UsageBatch{Gaps: s.lost, Runs: runs})
}

// TakeOver takes what the last run left in dir. Call it before the tasks start.
func (s *Service) TakeOver(dir string) error {
	path := filepath.Join(dir, handoverFile)
	encoded, err := os.ReadFile(path) //nolint:gosec // in the data directory
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("take over the record of usage: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A damaged file counts as a crash.
	if batch := new(storepb.UsageBatch); proto.Unmarshal(encoded, batch) == nil {
		s.inherited, s.completes = batch, append(batch.Runs, s.startTime)
		s.lost.addAll(batch.Gaps)
	}
	return nil
}

// openInheritance needs a view that has caught up, for its keys. The caller holds s.mu.
func (s *Service) openInheritance(view *state.View) {
	ledgers, err := s.openBatch(view, s.inherited)
	if err != nil {
		s.lost.add(structs.GapCrash, s.startTime, s.serverName())
	}
	for id, l := range ledgers {
		s.hold(id, l)
	}
	s.inherited = nil
}
