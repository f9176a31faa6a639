package request

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/go-memdb"

	"github.com/coffer/coffer/server/internal/auth"
	"github.com/coffer/coffer/structs"
)

// Waiter is a blocking query's place in the waiting room. It takes one only
// when it first has to sleep.
type Waiter struct {
	road     *Road // nil until it has a place
	identity string
	deadline time.Time
	// wakers close when the query should look again. They are nil while it is awake.
	wakers []<-chan struct{}
	known  []byte // the digest of the answer that the client has, once that is known
}

// errAsleep unwinds an attempt under [Hold].
var errAsleep = errors.New("the query has nothing new to say yet")

// Hold serves a request that may block, with as little memory as it can. attempt
// serves it from its start, with the waiter in its [Call]. If that leaves the waiter
// [Waiter.Asleep], it must not reply, and is called again when there may be news.
//
// The point is the goroutine's stack, which is most of what a waiting query costs.
// Go halves one only while less than a quarter of it is in use, so the query sleeps
// here, and not deep inside [Read]. Attempts would grow it again, and so are delegated.
func Hold(attempt func(*Waiter)) {
	w := new(Waiter)
	defer w.leave()
	look := func() { attempt(w) }
	for delegate(look); w.Asleep(); delegate(look) {
		w.sleep()
	}
}

// Asleep reports whether the query is to wait, instead of being answered. w may be nil.
func (w *Waiter) Asleep() bool { return w != nil && w.wakers != nil }

// isNews reports whether a look ends the wait of a client that has seen index.
func isNews[T any](w *Waiter, r *Reading, index uint64, result T, found bool) bool {
	if r.Index > index {
		return r.ShowsIndex || w.known == nil || !bytes.Equal(w.known, digest(r, result, found))
	}
	// A view that lags behind the client does not show what the client has.
	if w.known == nil && !r.ShowsIndex && r.View.Index() >= index {
		w.known = digest(r, result, found)
	}
	return false
}

// digest stands for an answer, which may be large and secret. It differs after a
// restore, and is nil if the answer cannot be encoded.
func digest[T any](r *Reading, result T, found bool) []byte {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, found, r.BaseIndex(), r.NextToken) // a hash takes all
	var err error
	if own, ok := any(result).(digester); ok {
		err = own.Digest(hash)
	} else {
		err = json.NewEncoder(hash).Encode(result)
	}
	if err != nil {
		return nil
	}
	return hash.Sum(nil)
}

// A digester is an answer that can write all that it says to a hash without copying it.
type digester interface{ Digest(hash io.Writer) error }

// lieDown readies the query to sleep. The first time, it takes a place and starts the clock.
func (w *Waiter) lieDown(ctx context.Context, v *visit, wait time.Duration, watches memdb.WatchSet) error {
	if w.road == nil {
		identity := v.identity()
		if hasNoRights(v.caller) {
			identity = auth.Anonymous // or two addresses could fill the room
		}
		if err := v.road.waiting.enter(identity); err != nil {
			return v.refuse(err)
		}
		w.road, w.identity = v.road, identity
		wait = min(max(cmp.Or(wait, structs.MaxWait), 0), structs.MaxWait)
		// Jitter spreads out the queries that began together.
		w.deadline = time.Now().Add(wait + rand.N(wait/16+1))
	}
	w.wakers = append(make([]<-chan struct{}, 0, 2+len(watches)), ctx.Done(), w.road.draining)
	w.wakers = slices.AppendSeq(w.wakers, maps.Keys(watches))
	return nil
}

// sleep returns when something that the last look read has changed, or the wait is over.
func (w *Waiter) sleep() {
	wakers := w.wakers
	w.wakers = nil
	// memdb's own select takes too much of the stack for it to shrink. This one has
	// room for a workload's chain of variables, its credential and the rules.
	var few [10]<-chan struct{}
	if copy(few[:], wakers) < len(wakers) {
		awaitAny(wakers, w.deadline)
		return
	}
	timer := time.NewTimer(time.Until(w.deadline))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-few[0]:
	case <-few[1]:
	case <-few[2]:
	case <-few[3]:
	case <-few[4]:
	case <-few[5]:
	case <-few[6]:
	case <-few[7]:
	case <-few[8]:
	case <-few[9]:
	}
}

func awaitAny(wakers []<-chan struct{}, deadline time.Time) {
	watches := memdb.NewWatchSet()
	for _, waker := range wakers {
		watches.Add(waker)
	}
	watches.Watch(time.After(time.Until(deadline)))
}

// hasSlept reports whether this is not the query's first look.
func (w *Waiter) hasSlept() bool { return w.road != nil }

// interruption says why a query that has slept should not look again, if it should not.
func (w *Waiter) interruption(ctx context.Context) error {
	if !w.hasSlept() {
		return nil
	}
	select {
	case <-w.road.draining:
		return errDraining
	default:
		return ctx.Err()
	}
}

func (w *Waiter) over() bool { return w.hasSlept() && !time.Now().Before(w.deadline) }

func (w *Waiter) leave() {
	if w.hasSlept() {
		w.road.waiting.leave(w.identity)
	}
}
