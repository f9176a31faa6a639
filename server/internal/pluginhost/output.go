package pluginhost

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/coffer/coffer/internal/scrub"
)

const (
	maxLineLength  = 8 << 10
	linesPerSecond = 20
	lineBurst      = 200
)

// output logs what a process prints, scrubbed, a line at a time. A line that
// cannot be scrubbed or is one too many is withheld, and only counted.
type output struct {
	logger hclog.Logger
	shown  *memory
	limit  *rate.Limiter

	mu       sync.Mutex
	withheld int
}

func newOutput(logger hclog.Logger, shown *memory) *output {
	return &output{logger: logger, shown: shown, limit: rate.NewLimiter(linesPerSecond, lineBurst)}
}

// stream returns a writer for one of the process's streams. A last line with no
// newline is dropped, as it may end in the middle of a secret.
func (o *output) stream() io.Writer { return &lineWriter{emit: o.log} }

func (o *output) log(line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A long line is not cut short, as that could split a secret.
	if len(line) <= maxLineLength && o.limit.Allow() {
		if shown, ok := o.shown.recall(time.Now()); ok {
			o.reportWithheld()
			o.logger.Info("output", "line", scrub.Text(string(line), shown...))
			return
		}
	}
	o.withheld++
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reportWithheld()
}

func (o *output) reportWithheld() {
	if o.withheld > 0 {
		o.logger.Warn("output withheld: too long, too much, or too many secrets to look for", "lines", o.withheld)
		o.withheld = 0
	}
}

// lineWriter emits whole lines. Of one over the limit it keeps a byte too many.
type lineWriter struct {
	emit func(line []byte)
	line []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		room := maxLineLength + 1 - len(w.line)
		w.line = append(w.line, piece[:min(len(piece), room)]...)
		if complete && len(w.line) > 0 {
			w.emit(w.line)
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}
