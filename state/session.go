package state

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
)

// maxSessions is far more than the servers that can be running at once.
const maxSessions = 256

// sessions remembers the results that each proposer may still ask for again.
// A proposer says which it no longer awaits, so the memory needed follows the
// writes in flight, and not the write rate.
type sessions map[uint64]*session

type session struct {
	floor     uint64
	lastIndex uint64
	answers   []answer // ordered by sequence
}

type answer struct {
	sequence uint64
	result   []byte
}

// open returns the session of a request, or nil if it has none.
func (all sessions) open(request *storepb.RequestID, index uint64) *session {
	if request == nil {
		return nil
	}
	s := all[request.Session]
	if s == nil {
		if len(all) >= maxSessions {
			delete(all, slices.MinFunc(slices.Collect(maps.Keys(all)), func(a, b uint64) int {
				return cmp.Compare(all[a].lastIndex, all[b].lastIndex)
			}))
		}
		s = &session{}
		all[request.Session] = s
	}
	s.lastIndex = index
	s.floor = max(s.floor, request.Floor)
	i, _ := s.find(s.floor)
	s.answers = s.answers[i:]
	return s
}

// recall returns the result for a command that must not be applied now: a
// repeat, or one that its proposer has given up on.
func (s *session) recall(sequence uint64) ([]byte, bool) {
	if s == nil {
		return nil, false
	}
	if sequence < s.floor {
		abandoned, err := proto.Marshal(&storepb.Result{Outcome: storepb.Result_OUTCOME_OUTDATED})
		must(err)
		return abandoned, true
	}
	if i, found := s.find(sequence); found {
		return s.answers[i].result, true
	}
	return nil, false
}

func (s *session) remember(sequence uint64, result []byte) {
	if s != nil {
		i, _ := s.find(sequence)
		s.answers = slices.Insert(s.answers, i, answer{sequence, result})
	}
}

func (s *session) find(sequence uint64) (int, bool) {
	return slices.BinarySearchFunc(s.answers, sequence, func(a answer, sequence uint64) int {
		return cmp.Compare(a.sequence, sequence)
	})
}

func (all sessions) encode() []*storepb.SnapshotEntry_Session {
	var encoded []*storepb.SnapshotEntry_Session
	for _, id := range slices.Sorted(maps.Keys(all)) {
		s := &storepb.SnapshotEntry_Session{Id: id, Floor: all[id].floor, LastIndex: all[id].lastIndex}
		for _, a := range all[id].answers {
			s.Answers = append(s.Answers, &storepb.SnapshotEntry_Session_Answer{Sequence: a.sequence, Result: a.result})
		}
		encoded = append(encoded, s)
	}
	return encoded
}

func (all sessions) decode(encoded *storepb.SnapshotEntry_Session) {
	s := &session{floor: encoded.Floor, lastIndex: encoded.LastIndex}
	for _, a := range encoded.Answers {
		s.remember(a.Sequence, a.Result)
	}
	all[encoded.Id] = s
}
