package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/coffer/coffer/acl"
	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/internal/uuid"
	"github.com/coffer/coffer/server/internal/keyring"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// clockSkew is how far ahead of ours the clock of the server that signed may be.
const clockSkew = time.Minute

// claims has the names that Nomad uses, so that whatever trusts a Nomad
// cluster's tokens can be pointed at ours.
type claims struct {
	jwt.RegisteredClaims
	Namespace  string `json:"nomad_namespace"`
	Job        string `json:"nomad_job_id"`
	Task       string `json:"nomad_task,omitempty"`
	WorkloadID string `json:"nomad_allocation_id"`
}

// Registered describes a workload that coffer registered, as of a token of its
// that expires at the given time.
func Registered(id string, w *storepb.Workload, expiresAt time.Time) Verified {
	job := structs.JobACL{Namespace: w.Namespace, JobID: cmp.Or(w.ParentJob, w.Job), Group: w.Group, Task: w.Task}
	chain := []string{"nomad/jobs"}
	for _, segment := range []string{job.JobID, job.Group, job.Task} {
		if segment == "" {
			break
		}
		chain = append(chain, chain[len(chain)-1]+"/"+segment)
	}
	return Verified{ExpiresAt: expiresAt, Workload: structs.WorkloadIdentity{
		Issuer: structs.OwnIssuer, ID: id, Namespace: w.Namespace, Chain: chain, Job: &job,
		Subject: strings.Join([]string{"global", w.Namespace, job.JobID, job.Group, job.Task, "default"}, ":"),
	}}
}

// Sign returns the JWT of a registered workload.
func Sign(key *keyring.Key, v Verified, now time.Time) (string, error) {
	signer, err := key.Signer()
	if err != nil {
		return "", err
	}
	w := v.Workload
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims{
		Namespace: w.Namespace, Job: w.Job.JobID, Task: w.Job.Task, WorkloadID: w.ID,
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer: structs.OwnIssuer, Audience: jwt.ClaimStrings{structs.OwnIssuer}, Subject: w.Subject, ID: uuid.New(),
			IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(v.ExpiresAt),
		},
	})
	token.Header["kid"] = key.ID
	return token.SignedString(signer)
}

// verify checks a JWT whose key is in our keyring, and passes on any other.
func (a *Authenticator) verify(ctx context.Context, view *state.View, credential string, now time.Time, outside verification) (Verified, error) {
	keyID := keyIDOf(credential)
	if _, ours := state.Get[*storepb.RootKey](view, keyID); ours {
		return a.verifyOwn(view, keyID, credential, now)
	}
	if a.outside == nil {
		return Verified{}, Denied("the token is not signed by a key that coffer knows")
	}
	return outside(a.outside, ctx, view, credential)
}

// keyIDOf returns the key that a JWT names, if any. It leaves the claims to whoever verifies them.
func keyIDOf(credential string) string {
	var header struct {
		KeyID string `json:"kid"`
	}
	segment, _, _ := strings.Cut(credential, ".")
	decoded, _ := jwt.NewParser().DecodeSegment(segment)
	_ = json.Unmarshal(decoded, &header) // a malformed one is refused when it is verified
	return header.KeyID
}

func (a *Authenticator) verifyOwn(view *state.View, keyID, credential string, now time.Time) (Verified, error) {
	key, err := a.keys.Key(view, keyID)
	if err != nil {
		return Verified{}, err
	}
	signer, err := key.Signer()
	if err != nil {
		return Verified{}, err
	}
	var c claims
	_, err = jwt.ParseWithClaims(credential, &c, func(*jwt.Token) (any, error) { return &signer.PublicKey, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodRS256.Alg()}),
		jwt.WithIssuer(structs.OwnIssuer), jwt.WithAudience(structs.OwnIssuer), jwt.WithExpirationRequired(),
		jwt.WithLeeway(clockSkew), jwt.WithTimeFunc(func() time.Time { return now }))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired), err == nil && !now.Before(c.ExpiresAt.Time): // no leeway at this end
		return Verified{}, Denied("the token has expired")
	case errors.Is(err, jwt.ErrTokenInvalidClaims):
		return Verified{}, Denied("the token's issuer, audience or times are not right")
	case err != nil:
		return Verified{}, Denied("the token's signature is not valid")
	}
	workload, ok := state.Get[*storepb.Workload](view, c.WorkloadID)
	if !ok {
		return Verified{}, Denied("the token's workload has ended")
	}
	verified := Registered(workload.ID, workload.Value, c.ExpiresAt.Time)
	verified.Records = []*state.Record{workload.Record}
	return verified, nil
}

// ClaimText returns a string, [json.Number] or boolean as it is written, and "" for any other value.
func ClaimText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}

// ClaimTexts returns the texts in a list, without empty ones. It takes a single
// value for a list of one, as some issuers send it so.
func ClaimTexts(value any) []string {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	texts := []string{}
	for _, element := range list {
		if text := ClaimText(element); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// ForWorkload returns the caller that a verified JWT stands for.
func (a *Authenticator) ForWorkload(view *state.View, v Verified) (*Caller, error) {
	names := slices.Clone(v.Policies)
	if job := v.Workload.Job; job != nil {
		for policy := range view.Attached(job.Namespace, "", job.JobID) {
			if attaches(policy.Value.Job, *job) {
				names = append(names, policy.ID)
			}
		}
	}
	for policy := range view.Attached(v.Workload.Namespace, anchorsOf(v.Workload.Chain)...) {
		if attachesByPath(policy.Value, v.Workload) {
			names = append(names, policy.ID)
		}
	}
	caller := &Caller{
		Author:   v.Workload.Issuer + ":" + v.Workload.Subject,
		Identity: structs.Identity{Kind: Workload, Workload: &v.Workload, ExpiresAt: new(v.ExpiresAt.UTC())},
		records:  v.Records,
		verified: &v,
	}
	if _, err := a.compile(view, caller, linksTo(names, nil)); err != nil {
		return nil, err
	}
	scope := acl.Scope{Namespace: v.Workload.Namespace, Chain: v.Workload.Chain, Confine: v.Confine}
	caller.ACL = caller.For(scope)
	isDenied := func(path string) bool {
		return !caller.Allows(acl.Read, structs.Key{Namespace: scope.Namespace, Path: path})
	}
	if caller.Paths = scope.Chain; slices.ContainsFunc(scope.Chain, isDenied) {
		caller.Paths = slices.DeleteFunc(slices.Clone(scope.Chain), isDenied)
	}
	return caller, nil
}

// attaches compares whole names; an empty one in the policy matches any.
func attaches(to *storepb.Policy_Job, job structs.JobACL) bool {
	matches := func(want, have string) bool { return want == "" || want == have }
	return to != nil && to.Namespace == job.Namespace &&
		matches(to.Job, job.JobID) && matches(to.Group, job.Group) && matches(to.Task, job.Task)
}

func attachesByPath(policy *storepb.Policy, workload structs.WorkloadIdentity) bool {
	return slices.ContainsFunc(policy.Workloads, func(to *storepb.Policy_Attachment) bool {
		covered := func(path string) bool { return acl.Covers(to.Path, path) }
		return to.Namespace == workload.Namespace && slices.ContainsFunc(workload.Chain, covered)
	})
}

// anchorsOf returns the anchors of all the attachments that could cover a chain.
func anchorsOf(chain []string) []string {
	var anchors []string
	for _, path := range chain {
		segments := strings.Split(path, "/")
		for n := range len(segments) + 1 {
			anchors = append(anchors, state.PathAnchor(segments[:n]))
		}
	}
	slices.Sort(anchors)
	return slices.Compact(anchors)
}
