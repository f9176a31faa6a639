package auditfile

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coffer/coffer/internal/sealkey"
)

// Summary describes the records that have been verified.
type Summary struct {
	Node    string
	Records uint64
	// FirstSeq and LastSeq let a reader notice missing files and a cut-off tail,
	// which the records cannot show.
	FirstSeq uint64
	LastSeq  uint64
	LastTime time.Time
	// Torn counts the partial lines left by a crash or a failed write.
	Torn int
}

// Verifier checks the files of one chain, oldest first.
type Verifier struct {
	keys    *sealkey.Set
	signer  signer
	lastMAC string
	summary Summary
}

// NewVerifier returns a verifier of records made under any of keys.
func NewVerifier(keys *sealkey.Set) *Verifier { return &Verifier{keys: keys} }

// Summary describes all that has passed so far.
func (v *Verifier) Summary() Summary { return v.summary }

// Verify reads the next file. Its error names the first line at which something
// was edited, added, removed or moved.
func (v *Verifier) Verify(file io.Reader) error {
	lines := bufio.NewReaderSize(file, maxLineLength)
	var (
		started   bool
		stray     = sha256.New() // of the bytes since the last record
		strayLine int            // where they start, or 0
		edited    bool           // they hold a whole line that the writer did not mark as torn
		midLine   bool
	)
	for number := 1; ; {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if record, signed, ok := parse(line); ok && !midLine {
			if strayLine > 0 && record.Torn != hex.EncodeToString(stray.Sum(nil)) {
				return errNotRecord(strayLine)
			}
			if err := v.check(record, signed, !started, strayLine > 0); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			stray.Reset()
			started, strayLine, edited = true, 0, false
		} else if len(line) > 0 {
			stray.Write(line)
			if strayLine == 0 {
				strayLine = number
			}
			edited = edited || err == nil && !bytes.HasSuffix(line, []byte(tornEnding))
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if midLine = err != nil; !midLine {
			number++
		}
	}
	switch {
	case edited:
		return errNotRecord(strayLine)
	case !started:
		return errors.New("the file holds no audit records")
	case strayLine > 0:
		v.summary.Torn++
	}
	return nil
}

func errNotRecord(line int) error {
	return fmt.Errorf("line %d: not an audit record: it was edited or added", line)
}

func (v *Verifier) check(record Record, signed []byte, first, afterStray bool) error {
	if err := v.authenticate(record, signed); err != nil {
		return err
	}
	s := &v.summary
	switch {
	case first && !record.First:
		return fmt.Errorf("the lines before record %d were removed from the file", record.Seq)
	case record.Torn != "" && !afterStray:
		return fmt.Errorf("a torn line before record %d was removed", record.Seq)
	case s.Records == 0:
		s.FirstSeq = record.Seq
	case record.Prev == "":
		return fmt.Errorf("a new chain starts after record %d, as when a server starts without its last file: verify each chain by itself", s.LastSeq)
	case record.Seq != s.LastSeq+1:
		return fmt.Errorf("record %d follows record %d: lines were removed or moved, or the files are out of order", record.Seq, s.LastSeq)
	case record.Prev != v.lastMAC:
		return fmt.Errorf("record %d belongs to another chain than the one before it", record.Seq)
	}
	if afterStray {
		s.Torn++
	}
	s.Records++
	s.Node, s.LastSeq, s.LastTime, v.lastMAC = record.Node, record.Seq, record.Time, record.MAC
	return nil
}

func (v *Verifier) authenticate(record Record, signed []byte) error {
	if record.Version != version {
		return fmt.Errorf("the record has format version %d, and this coffer reads version %d", record.Version, version)
	}
	if !sealkey.ValidID(record.Key) {
		return errors.New("the record was edited: it names no seal key")
	}
	if v.signer.keyID != record.Key {
		key, ok := v.keys.Lookup(record.Key)
		if !ok {
			return fmt.Errorf("the record needs seal key %s, which was not given", record.Key)
		}
		v.signer = newSigner(key)
	}
	if !hmac.Equal([]byte(v.signer.sign(signed)), []byte(record.MAC)) {
		return errors.New("the record was edited: its MAC does not match")
	}
	return nil
}
