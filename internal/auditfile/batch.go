package auditfile

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxPooledSize keeps a rare large batch from holding on to its memory.
const maxPooledSize = 256 << 10

// anyText takes whatever a caller sent, and keeps it inert in a log viewer.
var anyText = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))

// Batch is events that await their place in a [Chain]. They are encoded already:
// that is most of a record's cost, and unlike the rest need not be done in turn.
type Batch struct {
	lines bytes.Buffer // the fields of one event on each
	event Event        // spares Encode an allocation
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Encode returns a batch of the events.
func Encode(events ...Event) *Batch {
	b := batches.Get().(*Batch)
	for _, b.event = range events {
		b.event.clip()
		writeFields(&b.lines, &b.event)
		b.lines.WriteByte('\n')
	}
	return b
}

// Len returns the number of events.
func (b *Batch) Len() int { return bytes.Count(b.lines.Bytes(), []byte("\n")) }

// Absorb adds the events of other, and frees it.
func (b *Batch) Absorb(other *Batch) {
	b.lines.Write(other.lines.Bytes())
	other.Free()
}

// Free lets b's memory be used again.
func (b *Batch) Free() {
	if b.lines.Reset(); b.lines.Cap() <= maxPooledSize {
		batches.Put(b)
	}
}

// writeFields writes a struct as part of a larger object: each field with a comma before it.
func writeFields[T Event | origin | provenance](out *bytes.Buffer, fields *T) {
	start := out.Len()
	_ = json.MarshalWrite(out, fields, anyText) // text, numbers and the present time always encode
	out.Bytes()[start] = ','
	if out.Truncate(out.Len() - len("}")); out.Len() == start+1 {
		out.Truncate(start)
	}
}
