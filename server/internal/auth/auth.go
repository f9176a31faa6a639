// Package auth resolves a credential, be it an ACL token, a JWT or none, to who
// the caller is and what it may do.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/armon/go-metrics"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/server/internal/keyring"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

const (
	maxCredentialSize = 16 << 10
	cachedCallers     = 16384
	cachedPolicies    = 4096
	cachedPools       = 1024
)

// The kinds of caller, beside the two types of token.
const (
	Anonymous = "anonymous"
	Workload  = "workload"
)

// Caller is an authenticated client. It is shared between requests: never change it.
type Caller struct {
	structs.Identity
	*acl.ACL
	// Author names the caller in histories and rate limits: see [SplitAuthor].
	Author string
	// Login is set if the credential is a login's token. All else is then its source's.
	Login *Login
	// MissingPolicies are those that it would have if they existed.
	MissingPolicies []string

	// records are the credential's own, such as its token and that token's parent.
	// The caller holds while they and the rules stay as they were.
	records    []*state.Record
	rulesIndex uint64
	// verified is what its JWT proved, if it sent one, as of trustIndex.
	verified   *Verified
	trustIndex uint64
	// recordsIndex is that of a state in which the records were found unchanged.
	recordsIndex atomic.Uint64
}

// Bind reads the caller's own records through r, which shows the state that the
// caller was resolved in. A transaction then commits only while the credential
// stands, and a watching view wakes when it is revoked.
func (c *Caller) Bind(r state.Reader) {
	for _, record := range c.records {
		r.Record(record.Kind, record.ID)
	}
}

// stands reports whether the credential itself is as good as when it was resolved.
func (c *Caller) stands(view *state.View, now time.Time) bool {
	return c.hasItsRecords(view) && !c.Expired(now) && !c.dueForRecheck(now)
}

func (c *Caller) hasItsRecords(view *state.View) bool {
	if c.recordsIndex.Load() == view.Index() {
		return true
	}
	for _, was := range c.records {
		if is := view.Record(was.Kind, was.ID); is == nil || is.ModifyIndex != was.ModifyIndex {
			return false
		}
	}
	c.recordsIndex.Store(view.Index())
	return true
}

// Verifier vouches for the JWTs that coffer did not sign. Its errors are
// [structs.ErrPermissionDenied] with the reason, or [structs.ErrUnavailable].
type Verifier interface {
	Verify(ctx context.Context, view *state.View, jwt string) (Verified, error)
	// Inspect is Verify for a JWT that is not being used: it records nothing.
	Inspect(ctx context.Context, view *state.View, jwt string) (Verified, error)
}

// A verification is one of the methods of [Verifier].
type verification func(Verifier, context.Context, *state.View, string) (Verified, error)

// Verified is a JWT that was found good.
type Verified struct {
	Workload structs.WorkloadIdentity
	// Policies are the names of those that its issuer attaches.
	Policies []string
	// Confine are the globs of the namespaces that it may reach; nil is all.
	Confine []string
	// ExpiresAt is when it ends.
	ExpiresAt time.Time
	// RecheckAt, unless zero, is when it must be verified again, as its issuer
	// may have withdrawn the key.
	RecheckAt time.Time
	// Records are those that it ends with, such as its workload's.
	Records []*state.Record
	// Repository, if any, is the name that gave it its paths.
	Repository struct{ Record, ID string }
}

// Authenticator is safe for concurrent use.
type Authenticator struct {
	keys     *keyring.Keyring
	outside  Verifier
	callers  *lru.Cache[[sha256.Size]byte, *Caller] // by the credential's hash, which is far smaller than a JWT
	policies *lru.Cache[*state.Record, *acl.Policy]
	pools    *lru.Cache[string, *pool]
}

// New returns an authenticator that hands other issuers' JWTs to outside.
func New(keys *keyring.Keyring, outside Verifier) *Authenticator {
	callers, _ := lru.New[[sha256.Size]byte, *Caller](cachedCallers) // fails only for a size below 1
	policies, _ := lru.New[*state.Record, *acl.Policy](cachedPolicies)
	pools, _ := lru.New[string, *pool](cachedPools)
	return &Authenticator{keys, outside, callers, policies, pools}
}

// Resolve returns the caller that credential stands for in view. A credential
// that is not good is [structs.ErrPermissionDenied], and never anonymous; in
// a cluster that has never had a token, it is [structs.ErrUnavailable].
//
// An answer is kept until it expires, or its own records or the rules change.
func (a *Authenticator) Resolve(ctx context.Context, view *state.View, credential string, now time.Time) (caller *Caller, err error) {
	key := cacheKey(credential)
	cached, ok := a.callers.Peek(key) // unlike Get, it needs no exclusive lock
	stands := ok && cached.stands(view, now)
	switch {
	case stands && cached.rulesIndex == view.RulesIndex():
		return cached, nil
	case stands && cached.verified != nil && cached.trustIndex == trustIndex(view):
		caller, err = a.ForWorkload(view, *cached.verified) // spares a whole fleet its signature checks
	default:
		caller, err = a.resolve(ctx, view, credential, now, Verifier.Verify)
	}
	if err == nil && caller.Expired(now) {
		err = Denied("the token has expired")
	}
	if errors.Is(err, structs.ErrPermissionDenied) && !hasHadToken(view) {
		return nil, errNew
	}
	if err != nil {
		return nil, err
	}
	caller.rulesIndex, caller.trustIndex = view.RulesIndex(), trustIndex(view)
	a.callers.Add(key, caller)
	return caller, nil
}

// cacheKey hashes a credential of the usual size without allocating. Inlined, its
// buffer would deepen the stack of all that Resolve calls.
//
//go:noinline
func cacheKey(credential string) [sha256.Size]byte {
	var buffer [1024]byte
	return sha256.Sum256(append(buffer[:0], credential...))
}

// errNew is no denial, as the token may be good in the cluster that its holder
// means: a client moves on to another server, and a sidecar keeps its cache.
var errNew = structs.Errorf(structs.ErrUnavailable, "this cluster is new and has never had a token: "+
	`if the server lost its data, join it to its cluster again or restore a backup; otherwise run "coffer acl bootstrap"`)

func hasHadToken(view *state.View) bool {
	for range state.List[*storepb.Bootstrap](view, "") {
		return true
	}
	return false
}

// Inspect is [Authenticator.Resolve] for a credential that is only asked about. It
// leaves no trace, and the caller that it returns may have expired.
func (a *Authenticator) Inspect(ctx context.Context, view *state.View, credential string, now time.Time) (*Caller, error) {
	return a.resolve(ctx, view, credential, now, Verifier.Inspect)
}

// trustIndex returns the index of the last change of the rules that verifying a JWT reads.
func trustIndex(view *state.View) uint64 {
	return max(
		view.KindIndex(state.Kind[*storepb.RootKey]()),
		view.KindIndex(state.Kind[*storepb.Issuer]()),
		view.KindIndex(state.Kind[*storepb.Repository]()),
	)
}

func (a *Authenticator) resolve(ctx context.Context, view *state.View, credential string, now time.Time, outside verification) (*Caller, error) {
	switch {
	case credential == "":
		return a.compile(view, &Caller{Identity: structs.Identity{Kind: Anonymous}, Author: Anonymous}, []link{{policy: structs.AnonymousPolicy}})
	case len(credential) > maxCredentialSize:
		return nil, Denied("the token is longer than %d bytes", maxCredentialSize)
	case isLoginToken(credential):
		id, _ := LoginID(credential)
		return a.forLogin(view, id)
	case strings.Count(credential, ".") == 2:
		verified, err := a.verify(ctx, view, credential, now, outside)
		if err != nil {
			return nil, err
		}
		return a.ForWorkload(view, verified)
	}
	if hash, ok := state.Get[*storepb.TokenHash](view, HashSecret(credential)); ok {
		if token, ok := state.Get[*storepb.Token](view, hash.Value.Accessor); ok {
			return a.ForToken(view, token)
		}
	}
	return nil, Denied("the token is not known")
}

// Expired reports whether the credential has run out at now.
func (c *Caller) Expired(now time.Time) bool { return c.ExpiresAt != nil && !now.Before(*c.ExpiresAt) }

func (c *Caller) dueForRecheck(now time.Time) bool {
	return c.verified != nil && !c.verified.RecheckAt.IsZero() && !now.Before(c.verified.RecheckAt)
}

// Denied returns a refusal with its reason.
func Denied(format string, args ...any) error {
	return structs.Errorf(structs.ErrPermissionDenied, structs.ErrPermissionDenied.Error()+": "+format, args...)
}

// Require refuses with that reason unless allowed.
func Require(allowed bool, reason string) error {
	if allowed {
		return nil
	}
	return Denied("%s", reason)
}

// CountInvalid counts a request that was refused for its credential.
func CountInvalid() { metrics.IncrCounter([]string{"auth", "invalid_identity"}, 1) }

// StoredToken returns the ACL token that the caller sent, or nil if it sent none.
func (c *Caller) StoredToken() *storepb.Token {
	for _, record := range c.records {
		if token, ok := record.Body.(*storepb.Token); ok && record.ID == c.AccessorID {
			return token
		}
	}
	return nil
}
