package sidecar

import (
	"io"
	"os"
	"sync/atomic"
	"time"
)

// Once the child is gone, a relay ends at the first silence, or after more reads
// than a full pipe needs: a daemon that the child left may keep the pipe open.
const (
	relaySilence    = 250 * time.Millisecond
	relayFinalReads = 64
)

// A relay is the file that the child gets for one of its outputs.
type relay struct {
	file *os.File

	pipe    *os.File // the reading end; nil if file is the destination itself
	closing atomic.Bool
	done    chan struct{}
}

// newRelay leads to out. Without masks, a file is handed to the child as it is.
func newRelay(out io.Writer, m *masks) (*relay, error) {
	if file, ok := out.(*os.File); ok && m == nil {
		return &relay{file: file}, nil
	}
	pipe, file, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if m == nil {
		m = newMasks()
	}
	r := &relay{file: file, pipe: pipe, done: make(chan struct{})}
	go r.copy(&maskWriter{masks: m, out: out})
	return r, nil
}

func (r *relay) copy(out *maskWriter) {
	defer close(r.done)
	defer r.pipe.Close() // so that if out is broken, the child's output is too
	buffer := make([]byte, 32<<10)
	for finalReads := 0; finalReads < relayFinalReads; {
		closing := r.closing.Load()
		if closing {
			finalReads++
			_ = r.pipe.SetReadDeadline(time.Now().Add(relaySilence))
		}
		n, readErr := r.pipe.Read(buffer)
		if _, err := out.Write(buffer[:n]); err != nil {
			return
		}
		if readErr != nil && (closing || !os.IsTimeout(readErr)) {
			break
		}
	}
	_ = out.Flush() // there is nobody left to tell
}

// close returns once all that the child wrote has been passed on.
func (r *relay) close() {
	if r.pipe == nil {
		return
	}
	r.file.Close()
	r.closing.Store(true)
	_ = r.pipe.SetReadDeadline(time.Now().Add(relaySilence))
	<-r.done
}
