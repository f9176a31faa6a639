package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/coffer/coffer/internal/durable"
)

// openWAL opens the log. With newSegment, later entries go to a file of their own.
func openWAL(cfg Config, newSegment bool) (*wal.WAL, error) {
	dir := filepath.Join(cfg.Dir, "log")
	if err := errors.Join(os.MkdirAll(dir, 0o700), durable.SyncDir(cfg.Dir)); err != nil {
		return nil, err
	}
	filer := segment.NewFiler(dir, segmentFiles{VFS: walfs.New(), admit: cfg.Admit})
	meta := &repairingMetaStore{filer: filer, sealTail: newSegment}
	log, err := wal.Open(dir, wal.WithSegmentFiler(filer), wal.WithMetaStore(meta),
		wal.WithSegmentSize(cfg.SegmentSize), wal.WithLogger(cfg.Logger))
	if errors.Is(err, types.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the log in %s: %w", dir, err), meta.Close())
	}
	return log, nil
}

// repairingMetaStore finishes a rotation that a crash interrupted. raft-wal seals
// a full segment and records that in a second step; without the record it
// reopens the segment as the tail and refuses every append, for ever.
type repairingMetaStore struct {
	metaDB
	filer *segment.Filer
	// sealTail starts such a rotation, which raft-wal has no call for.
	sealTail bool
}

func (m *repairingMetaStore) Load(dir string) (types.PersistentState, error) {
	state, err := m.metaDB.Load(dir)
	if err != nil {
		return state, err
	}
	if len(state.Segments) == 0 {
		files, err := m.filer.List()
		if err == nil && len(files) > 0 { // raft-wal would delete them
			err = damaged("the list of log files is missing")
		}
		return state, err
	}
	tail := &state.Segments[len(state.Segments)-1]
	if !tail.SealTime.IsZero() {
		return state, nil
	}
	writer, err := m.filer.RecoverTail(*tail)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil // recorded but not yet created; raft-wal sees to that
	} else if err != nil {
		return state, err
	}
	if m.sealTail && writer.LastIndex() > 0 {
		if _, err := writer.ForceSeal(); err != nil {
			return state, errors.Join(err, writer.Close())
		}
	}
	sealed, indexStart, err := writer.Sealed()
	last := writer.LastIndex()
	if err := errors.Join(err, writer.Close()); err != nil || !sealed {
		return state, err
	}
	entries := max(last+1, tail.BaseIndex) - tail.BaseIndex
	if torn, err := eraseTornSeal(filepath.Join(dir, segment.FileName(*tail)), indexStart, entries); err != nil || torn {
		return state, err
	}

	tail.SealTime, tail.MaxIndex, tail.IndexStart = time.Now(), last, indexStart
	state.Segments = append(state.Segments, types.SegmentInfo{
		ID: state.NextSegmentID, BaseIndex: last + 1, MinIndex: last + 1,
		Codec: tail.Codec, SizeLimit: tail.SizeLimit, CreateTime: tail.SealTime,
	})
	state.NextSegmentID++
	return state, m.CommitState(state)
}

// eraseTornSeal unseals a segment whose index lists more entries than were
// committed: the write that held both never finished.
func eraseTornSeal(path string, indexStart, entries uint64) (torn bool, err error) {
	const frameHeaderSize, indexEntrySize = 8, 4
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	header, offset := make([]byte, frameHeaderSize), int64(indexStart)-frameHeaderSize
	if _, err := file.ReadAt(header, offset); err != nil {
		return false, err
	}
	if uint64(binary.LittleEndian.Uint32(header[4:])) == entries*indexEntrySize {
		return false, nil
	}
	clear(header)
	_, err = file.WriteAt(header, offset)
	return true, errors.Join(err, file.Sync())
}

// segmentFiles makes raft-wal's files fit for a disk that fills up.
type segmentFiles struct {
	types.VFS
	admit func(size int) (int, error)
}

func (f segmentFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	file, err := f.VFS.Create(dir, name, size)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		// Without room for a whole segment, let the file grow as it is written.
		_ = os.Remove(filepath.Join(dir, name))
		file, err = f.VFS.Create(dir, name, 0)
	}
	if err != nil {
		return nil, err
	}
	return &segmentFile{WritableFile: file, admit: f.admit}, nil
}

func (f segmentFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	file, err := f.VFS.OpenWriter(dir, name)
	if err != nil {
		return nil, err
	}
	// A crash may have come between a write and its sync, and Raft will take all that it finds for stored.
	if err := errors.Join(file.Sync(), durable.SyncDir(dir)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &segmentFile{WritableFile: file, admit: f.admit}, nil
}

type segmentFile struct {
	types.WritableFile
	admit func(size int) (int, error)
	named bool // its name in the directory is durable
	// blank is where the zeros end that were written ahead of the entries.
	blank int64
}

// Sync leaves the first sync to raft-wal, which syncs the directory too. Later
// ones spare the file system a journal entry for the file's times.
func (f *segmentFile) Sync() error {
	if f.named {
		return durable.SyncData(f.WritableFile.(durable.Syncer))
	}
	err := f.WritableFile.Sync()
	f.named = err == nil
	return err
}

// WriteAt blanks what it wrote of a failed write. A shorter write in the same
// place would leave the rest to be read as frames.
func (f *segmentFile) WriteAt(data []byte, offset int64) (int, error) {
	fits, refusal := len(data), error(nil)
	if f.admit != nil {
		fits, refusal = f.admit(len(data))
	}
	n, err := f.WritableFile.WriteAt(data[:fits], offset)
	if err = errors.Join(err, refusal); err != nil {
		// A failed WriteAt may have written more than it reports.
		_, _ = f.WritableFile.WriteAt(make([]byte, fits), offset)
		return 0, err
	}
	f.blankAhead(offset + int64(n))
	return n, nil
}

// blankAhead writes zeros after the last entry, as far as the file is preallocated. A sync
// of blocks that were never written must record that they now are, and takes up to twice as long.
func (f *segmentFile) blankAhead(end int64) {
	if end < f.blank {
		return
	}
	f.blank = end + int64(len(zeros))
	file, ok := f.WritableFile.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return
	}
	if info, err := file.Stat(); err == nil && end < info.Size() {
		_, _ = f.WritableFile.WriteAt(zeros[:min(f.blank, info.Size())-end], end) // they read as zeros either way
	}
}

var zeros [256 << 10]byte
