package auditfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/coffer/coffer/internal/sealkey"
)

// maxTail is how far from its end a file's last record is looked for.
const maxTail = 1 << 20

// Chain appends records to one file after another. The zero value starts a new
// chain in an empty file. It is not safe for concurrent use.
type Chain struct {
	last    link
	started bool   // the file has a record
	torn    []byte // what follows the file's last record
	signer  signer
	// origin and provenance are those fields of the next record, as JSON.
	origin, provenance bytes.Buffer
	encoded            provenance // what the second says
	buffer             bytes.Buffer
}

// A link is what a record passes on to the next.
type link struct {
	seq uint64
	mac string
}

// Attach prepares for appending to a file of the given size. A new chain takes
// up from the file's last record. On an error the chain stays as it was.
func (c *Chain) Attach(file io.ReaderAt, size int64) error {
	tail := make([]byte, min(size, maxTail))
	if _, err := io.ReadFull(io.NewSectionReader(file, size-int64(len(tail)), size), tail); err != nil {
		return err
	}
	var found Chain
	found.absorb(tail)
	if !found.started && (size > maxTail || !startsLikeRecord(tail)) {
		return errors.New("it holds something other than audit records: move it away, or name another file")
	}
	c.started, c.torn = found.started, found.torn
	if c.last == (link{}) {
		c.last = found.last
	}
	return nil
}

func startsLikeRecord(text []byte) bool {
	text, _, _ = bytes.Cut(text, []byte(tornEnding[:1]))
	return bytes.HasPrefix(text, []byte(lineStart)) || bytes.HasPrefix([]byte(lineStart), text)
}

// Append writes a record for each event, in one write. After an error some of
// them may be in the file, and the chain can go on.
func (c *Chain) Append(file io.Writer, key sealkey.Key, node string, now time.Time, events *Batch) error {
	if events.Len() == 0 {
		return nil
	}
	if c.signer.keyID != key.ID() {
		c.signer = newSigner(key)
	}
	c.buffer.Reset()
	c.origin.Reset()
	writeFields(&c.origin, &origin{Time: now.UTC(), Node: node})
	usual := provenance{Version: version, Key: key.ID()}
	next := usual
	if next.First = !c.started; len(c.torn) > 0 {
		if !bytes.HasSuffix(c.torn, []byte("\n")) {
			c.buffer.WriteString(tornEnding)
		}
		sum := sha256.Sum256(slices.Concat(c.torn, c.buffer.Bytes()))
		next.Torn = hex.EncodeToString(sum[:])
	}
	last := c.last
	for event := range bytes.Lines(events.lines.Bytes()) {
		if next != c.encoded {
			c.encoded = next
			c.provenance.Reset()
			writeFields(&c.provenance, &c.encoded)
		}
		last, next = c.writeRecord(last, event[:len(event)-1]), usual
	}
	if n, err := file.Write(c.buffer.Bytes()); err != nil {
		c.absorb(slices.Concat(c.torn, c.buffer.Bytes()[:n]))
		return err
	}
	c.last, c.started, c.torn = last, true, nil
	return nil
}

// writeRecord puts the record that follows last in the buffer.
func (c *Chain) writeRecord(last link, event []byte) link {
	out, start := &c.buffer, c.buffer.Len()
	out.WriteString(lineStart)
	out.Write(strconv.AppendUint(out.AvailableBuffer(), last.seq+1, 10))
	out.Write(c.origin.Bytes())
	out.Write(event)
	out.Write(c.provenance.Bytes())
	if last.mac != "" {
		out.WriteString(`,"Prev":"`)
		out.WriteString(last.mac)
		out.WriteByte('"')
	}
	mac := c.signer.sign(out.Bytes()[start:])
	out.WriteString(macStart)
	out.WriteString(mac)
	out.WriteString(lineEnd)
	return link{last.seq + 1, mac}
}

// absorb moves the chain to the last whole record in tail, the end of the file.
func (c *Chain) absorb(tail []byte) {
	end := len(tail)
	for end > 0 {
		start := bytes.LastIndexByte(tail[:end-1], '\n') + 1
		if record, _, ok := parse(tail[start:end]); ok {
			c.last, c.started = link{record.Seq, record.MAC}, true
			break
		}
		end = start
	}
	c.torn = bytes.Clone(tail[end:])
}
