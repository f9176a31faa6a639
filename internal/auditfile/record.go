// Package auditfile defines the format of audit files, and verifies them.
//
// A file holds one JSON object per line. Each ends with a MAC over the rest of
// its line, under a key derived from the seal key, and names the MAC of the
// record before it, which may be in the previous file.
//
// A file is only ever appended to. What a crash or a full disk leaves of a line
// stays in it, and the next record vouches for those bytes.
package auditfile

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/coffer/coffer/internal/sealkey"
	"github.com/coffer/coffer/structs"
)

const (
	version = 1

	// maxFieldLength bounds each text of an event, and so a line: JSON makes at
	// most six bytes of one.
	maxFieldLength = structs.MaxPathLength
	maxListLength  = 4096
	maxLineLength  = 128 << 10

	lineStart  = `{"Seq":`
	macStart   = `,"MAC":"`
	lineEnd    = "\"}\n"
	macLength  = 2 * sha256.Size
	tornEnding = " (torn)\n" // ends a partial line, and keeps it from being a record
)

// Event is one thing that a caller did or tried. It holds no value or token.
type Event struct {
	Transport string `json:",omitzero"`
	Remote    string `json:",omitzero"`
	// The caller is a token's Accessor, or an Issuer and one of its workloads.
	Accessor string `json:",omitzero"`
	Issuer   string `json:",omitzero"`
	Workload string `json:",omitzero"`
	// Name is that token's. Person and PersonID are set if it is a person's own.
	Name     string `json:",omitzero"`
	Person   string `json:",omitzero"`
	PersonID string `json:",omitzero"`

	Operation string `json:",omitzero"`
	Namespace string `json:",omitzero"`
	Path      string `json:",omitzero"`
	// Target names an object other than a variable.
	Target string `json:",omitzero"`
	// These describe the token that the operation stores. Lists are joined by commas.
	TokenName     string `json:",omitzero"`
	TokenType     string `json:",omitzero"`
	TokenPolicies string `json:",omitzero"`
	TokenRoles    string `json:",omitzero"`

	Outcome string `json:",omitzero"`
	// Index is the Raft index that was written or read.
	Index uint64 `json:",omitzero"`
	// Count is set on a summary, to the number of events that it stands for.
	Count uint64 `json:",omitzero"`
}

// SetCaller names who made the request.
func (e *Event) SetCaller(caller structs.Identity) {
	e.Accessor, e.Name = caller.AccessorID, caller.Name
	if p := caller.Person; p != nil {
		e.Person, e.PersonID = p.Name, p.ID
	}
	if w := caller.Workload; w != nil {
		e.Issuer, e.Workload = w.Issuer, strings.TrimSpace(w.Subject+" "+w.ID)
	}
}

// SetToken describes the token that the request stores. A new session names its owner as the caller.
func (e *Event) SetToken(token structs.Token) {
	e.TokenName, e.TokenType = token.Name, string(token.Type)
	e.TokenPolicies, e.TokenRoles = strings.Join(token.Policies, ","), strings.Join(token.RoleNames(), ",")
	if e.Accessor == "" && e.Issuer == "" && token.Owner != nil {
		e.Person, e.PersonID = token.Owner.Name, token.Owner.ID
	}
}

func (e *Event) clip() {
	for _, field := range [...]*string{
		&e.Transport, &e.Remote, &e.Accessor, &e.Issuer, &e.Workload, &e.Operation, &e.Namespace, &e.Path, &e.Target, &e.Outcome,
		&e.Name, &e.Person, &e.PersonID, &e.TokenName, &e.TokenType,
	} {
		*field = clip(*field, maxFieldLength)
	}
	e.TokenPolicies, e.TokenRoles = clip(e.TokenPolicies, maxListLength), clip(e.TokenRoles, maxListLength)
}

func clip(text string, limit int) string {
	if len(text) > limit {
		return text[:limit] + "..."
	}
	return text
}

// Record is one line of a file.
type Record struct {
	Seq uint64
	origin
	Event
	provenance
	Prev string `json:",omitzero"`
	MAC  string `json:",omitzero"`
}

// origin is when and where a record was written.
type origin struct {
	Time time.Time
	Node string
}

// provenance is what it takes to verify a record, beside the MACs.
type provenance struct {
	// First marks the first record of a file, so that a lost head shows.
	First bool `json:",omitzero"`
	// Torn is the SHA-256 of the bytes, if any, between this record and the last.
	Torn    string `json:",omitzero"`
	Version int
	// Key is the ID of the seal key behind MAC.
	Key string
}

// parse reads a line, newline included, and returns the part that its MAC covers.
func parse(line []byte) (record Record, signed []byte, ok bool) {
	end := len(line) - len(macStart) - macLength - len(lineEnd)
	if end < 0 || !bytes.HasPrefix(line[end:], []byte(macStart)) || !bytes.HasSuffix(line, []byte(lineEnd)) {
		return Record{}, nil, false
	}
	err := json.Unmarshal(line, &record)
	_, notHex := hex.DecodeString(record.MAC) // the next record repeats it as it is
	return record, line[:end], err == nil && notHex == nil
}

// A signer computes the MACs of one seal key.
type signer struct {
	keyID string
	mac   hash.Hash
	sum   [sha256.Size]byte
}

func newSigner(key sealkey.Key) signer {
	return signer{keyID: key.ID(), mac: hmac.New(sha256.New, key.Derive("audit"))}
}

func (s *signer) sign(text []byte) string {
	s.mac.Reset()
	s.mac.Write(text)
	var encoded [macLength]byte
	hex.Encode(encoded[:], s.mac.Sum(s.sum[:0]))
	return string(encoded[:])
}
