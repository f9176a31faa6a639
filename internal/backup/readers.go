package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"github.com/coffer/coffer/structs"
)

// checkedReader yields all but the closing checksum, and ends with [io.EOF]
// only if that matches.
type checkedReader struct {
	source *bufio.Reader
	sum    hash.Hash
}

func (r *checkedReader) Read(p []byte) (int, error) {
	ahead, err := r.source.Peek(sha256.Size + 1)
	if errors.Is(err, io.EOF) && !bytes.Equal(ahead, r.sum.Sum(nil)) {
		return 0, errDamaged
	} else if err != nil {
		return 0, err
	}
	n, err := r.source.Read(p[:min(len(p), r.source.Buffered()-sha256.Size)])
	r.sum.Write(p[:n])
	return n, err
}

// errorRecorder tells a failure beneath age from one of age's own.
type errorRecorder struct {
	r   io.Reader
	err error
}

func (r *errorRecorder) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// blame is the error to report when age has failed. Age's text is not used, as
// it may quote the file.
func (r *errorRecorder) blame() error {
	if r.err != nil {
		return r.err
	}
	return structs.Errorf(structs.ErrInvalid, "the backup is damaged or has been altered")
}

type stateReader struct {
	state io.Reader
	body  *errorRecorder
}

func (r *stateReader) Read(p []byte) (int, error) {
	n, err := r.state.Read(p)
	if err != nil && (err != io.EOF || r.body.err != nil) { //nolint:errorlint // a wrapped EOF is a file cut short
		err = r.body.blame()
	}
	return n, err
}
