package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coffer/coffer/server/internal/cluster/internal/peer"
	"github.com/coffer/coffer/structs"
)

// A read is linearizable if the machine first applies the commit index of a
// leader that was still the leader after the read arrived. That holds if a
// majority of voters, asked after it arrived, know no later term. Raft's
// VerifyLeader will not do: it counts non-voters, and answers to older requests.

// rounds groups readers: all who arrive during one round share the next.
type rounds struct {
	mu      sync.Mutex
	next    chan struct{} // closed when the round has succeeded
	wanted  signal
	failure atomic.Pointer[error] // of the last attempt
}

func (r *rounds) join() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = make(chan struct{})
		r.wanted.raise()
	}
	return r.next
}

func (r *rounds) start() chan<- struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	round := r.next
	r.next = nil
	return round
}

// CatchUp returns once the local machine holds every command that was
// committed before the call. It writes nothing to disk. Without a quorum it
// fails after a few seconds with [structs.ErrUnavailable].
func (n *Node) CatchUp(ctx context.Context) error {
	if n.alone.Load() && !n.fsm.stopped.Load() {
		return nil
	}
	select {
	case <-n.reads.join():
		return nil
	case <-n.patience.begin():
	case <-ctx.Done():
	case <-n.ctx.Done():
	}
	var last error
	if failure := n.reads.failure.Load(); failure != nil {
		last = *failure
	}
	return structs.Errorf(structs.ErrUnavailable, "%s", n.explain(last))
}

// CheckStale says why a read that skips [Node.CatchUp] must be refused: the
// node has not caught up since it started, or not within MaxStale.
func (n *Node) CheckStale() error {
	last := n.caughtUp.Load()
	switch {
	case n.fsm.stopped.Load():
		return errShutdown
	case n.alone.Load():
		return nil
	case last == nil:
		return structs.Errorf(structs.ErrUnavailable, "this server has not caught up since it started: %s", n.explain(nil))
	case time.Since(*last) > n.cfg.MaxStale:
		return structs.Errorf(structs.ErrUnavailable, "this server has been out of date for over max_stale (%s): %s", n.cfg.MaxStale, n.explain(nil))
	}
	return nil
}

// stayCaughtUp measures staleness by reading. Hearing from the leader is no
// proof of being up to date.
func (n *Node) stayCaughtUp() {
	for {
		n.reads.join()
		if !sleep(n.ctx, min(time.Second, n.cfg.MaxStale/4)) {
			return
		}
	}
}

func (n *Node) runReadRounds() {
	for {
		select {
		case <-n.reads.wanted:
		case <-n.ctx.Done():
			return
		}
		round := n.reads.start()
		for {
			v, began := n.view.Load(), time.Now()
			err := n.catchUpOnce(v)
			if err == nil {
				n.reads.failure.Store(nil)
				n.caughtUp.Store(&began)
				break
			}
			n.reads.failure.Store(&err)
			if !n.pause(n.ctx, v, nil) {
				return
			}
		}
		close(round)
	}
}

func (n *Node) catchUpOnce(v *view) error {
	term, index, err := n.readIndex(v)
	for err == nil && n.fsm.applied.Load() < index {
		if !v.leads && n.raft.CommitIndex() < index && n.raft.LastIndex() >= index {
			if err := n.transport.learnCommit(v.ctx, v.leader, term, index); err != nil {
				return errNotLeader
			}
		}
		select {
		case <-n.progress:
		case <-v.ctx.Done():
			return errNotLeader
		}
	}
	return err
}

// readIndex returns a confirmed commit index, and the term of the entry there.
func (n *Node) readIndex(v *view) (term, index uint64, err error) {
	if v.leader.ID == "" {
		return 0, 0, errNoLeader
	}
	if v.leads {
		if v, index, err = n.noteCommitIndex(); err != nil {
			return 0, 0, err
		}
		return v.term, index, n.confirmTerm(v, "")
	}
	answer, err := n.call(v.ctx, v.leader, peer.Control, callReadIndex, appendNumbers(nil, n.raft.CurrentTerm()))
	if err != nil {
		return 0, 0, err
	}
	in := decoder{rest: answer}
	term, index = in.number(), in.number()
	return term, index, in.err
}

// noteCommitIndex returns the commit index of a leader that has caught up, and its latest view.
func (n *Node) noteCommitIndex() (*view, uint64, error) {
	v := n.refresh()
	index := n.raft.CommitIndex()
	if !v.ready || !n.leadsIn(v.term) {
		return nil, 0, errNotLeader
	}
	return v, index, nil
}

func (n *Node) serveReadIndex(call peer.Request) {
	in := decoder{rest: call.Payload}
	term := in.number()
	v, index, err := n.noteCommitIndex()
	if err != nil || in.err != nil || term > v.term {
		call.Answer(nil, errNotLeader)
		return
	}
	// The follower read its term after its readers arrived, so it counts. Of
	// three voters, it and the leader are a majority already.
	witness := call.Link.Hello.From
	answer := func() { call.Answer(appendNumbers(nil, v.term, index), n.confirmTerm(v, witness)) }
	if v.isVoter(witness) && v.quorum() <= 2 {
		answer()
	} else {
		go answer()
	}
}

// confirmTerm checks that a majority of voters know no term after the
// leader's. The leader and witness are known not to.
func (n *Node) confirmTerm(v *view, witness string) error {
	missing := v.quorum()
	var others []Member
	for _, m := range v.members {
		if m.Voter && (m.ID == n.self.ID || m.ID == witness) {
			missing--
		} else if m.Voter {
			others = append(others, m)
		}
	}
	if missing <= 0 {
		return nil
	}
	answers := make(chan peer.Result, len(others))
	for _, m := range others {
		n.network.Send(answers, m.ID, m.Address, peer.Control, callTerm)
	}
	for range others {
		select {
		case answer := <-answers:
			in := decoder{rest: answer.Payload}
			if term := in.number(); answer.Err == nil && in.err == nil && term <= v.term {
				missing--
			}
		case <-v.ctx.Done():
			return errNotLeader
		}
		if missing == 0 {
			return nil
		}
	}
	return structs.Errorf(structs.ErrUnavailable, "the leader cannot reach a quorum")
}
