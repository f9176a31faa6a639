package headstart_test

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/coffer/coffer/server/internal/cluster/internal/headstart"
	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
)

var follower = raft.Server{ID: "f"}

// appendOf has the entries after previous, up to last.
func appendOf(term, previous, last uint64) *raft.AppendEntriesRequest {
	request := &raft.AppendEntriesRequest{Term: term, PrevLogEntry: previous, PrevLogTerm: term}
	for index := previous + 1; index <= last; index++ {
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: term})
	}
	return request
}

func offer(f *headstart.Followers, entries *raft.AppendEntriesRequest) (sent *raft.AppendEntriesRequest) {
	f.Offer(entries.Entries, func(_ raft.Server, request *raft.AppendEntriesRequest) <-chan peer.Result {
		sent = request
		return make(chan peer.Result)
	})
	return sent
}

func TestOnlyAnIdleFollowerWithTheWholeLogGetsAHeadStart(t *testing.T) {
	for name, c := range map[string]struct {
		busy    bool
		entries *raft.AppendEntriesRequest
		want    bool
	}{
		"up to date":      {entries: appendOf(2, 5, 7), want: true},
		"behind":          {entries: appendOf(2, 6, 7)},
		"in another term": {entries: appendOf(3, 5, 7)},
		"busy":            {entries: appendOf(2, 5, 7), busy: true},
	} {
		var f headstart.Followers
		if f.Accepted(follower, *appendOf(2, 3, 5)); c.busy {
			f.Claim(follower, appendOf(2, 5, 5))
		}
		sent := offer(&f, c.entries)
		if (sent != nil) != c.want || c.want && (sent.PrevLogEntry != 5 || sent.PrevLogTerm != 2 || len(sent.Entries) != 2) {
			t.Errorf("%s: it was sent %+v", name, sent)
		}
	}
}

func TestAnEarlyAnswerStandsOnlyForTheSameEntries(t *testing.T) {
	for name, c := range map[string]struct {
		request *raft.AppendEntriesRequest
		want    int
	}{
		"the same":        {appendOf(2, 5, 7), 2},
		"those and more":  {appendOf(2, 5, 9), 2},
		"fewer":           {appendOf(2, 5, 6), 0},
		"earlier ones":    {appendOf(2, 4, 7), 0},
		"in another term": {appendOf(3, 5, 7), 0},
	} {
		var f headstart.Followers
		f.Accepted(follower, *appendOf(2, 3, 5))
		offer(&f, appendOf(2, 5, 7))
		if entries, answer := f.Claim(follower, appendOf(2, 5, 5)); entries != 0 || answer != nil {
			t.Errorf("%s: an empty append got the answer", name)
		}
		if entries, answer := f.Claim(follower, c.request); entries != c.want || (answer != nil) != (c.want > 0) {
			t.Errorf("%s: %d entries count as sent, want %d", name, entries, c.want)
		}
		if _, answer := f.Claim(follower, appendOf(2, 5, 7)); answer != nil {
			t.Errorf("%s: the answer is still there for a later request", name)
		}
	}
}
