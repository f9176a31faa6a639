package express

import (
	"bytes"
	"strconv"
	"testing"
	"time"
)

// writes keeps each write apart.
type writes [][]byte

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, bytes.Clone(p))
	return len(p), nil
}

func TestOnlyASmallBodyIsCopiedToItsHead(t *testing.T) {
	var r reply
	for _, c := range []struct{ size, writes int }{{1, 1}, {maxPooledSize + 1, 2}, {0, 1}, {maxPooledSize, 1}, {2, 1}} {
		var sent writes
		body := bytes.Repeat([]byte("x"), c.size)
		_, _ = r.Write(body)
		if err := r.send(&sent, time.Now(), false); err != nil {
			t.Fatal(err)
		}
		head, got, _ := bytes.Cut(bytes.Join(sent, nil), []byte("\r\n\r\n"))
		if len(sent) != c.writes || !bytes.Equal(got, body) || !bytes.HasSuffix(head, []byte("Content-Length: "+strconv.Itoa(c.size))) {
			t.Errorf("%+v: got %q and %d bytes in %d writes", c, head, len(got), len(sent))
		}
	}
}
