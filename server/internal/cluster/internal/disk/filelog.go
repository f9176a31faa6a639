package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

const (
	defaultSegmentSize = 16 << 20
	checksumSize       = 4
	markFile           = "log-end"
)

// fileLog is raft-wal with what it lacks: a checksum on each entry, a record
// of where the log ends, and a way back after a failed write.
//
// raft-wal takes any damage in its last segment for a write that a crash tore,
// and silently forgets the rest. The mark tells the two apart. It is raised
// only after the log is synced, so it needs no sync of its own to be a lower
// bound.
type fileLog struct {
	cfg  Config
	mark *os.File

	// Changes come one at a time, and only they use these.
	end    uint64 // the last entry that Raft was told is stored
	broken bool   // a change failed, and the WAL's memory may not match its files

	mu  sync.RWMutex
	wal *wal.WAL
}

func openFileLog(cfg Config, known bool, snapshotIndex uint64) (*fileLog, error) {
	flags := os.O_RDWR
	if !known {
		flags |= os.O_CREATE
	}
	mark, err := os.OpenFile(filepath.Join(cfg.Dir, markFile), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged("%s is missing", filepath.Join(cfg.Dir, markFile))
	} else if err != nil {
		return nil, err
	}
	l := &fileLog{cfg: cfg, mark: mark}
	if l.wal, err = openWAL(cfg, false); err != nil {
		return nil, errors.Join(err, mark.Close())
	}
	if l.end, err = l.wal.LastIndex(); err == nil && known {
		err = l.checkMark(max(l.end, snapshotIndex))
	} else if err == nil {
		err = errors.Join(l.setMark(l.end), mark.Sync())
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *fileLog) checkMark(have uint64) error {
	var record [8 + checksumSize]byte
	_, err := l.mark.ReadAt(record[:], 0)
	if err != nil || crc32.Checksum(record[:8], castagnoli) != binary.BigEndian.Uint32(record[8:]) {
		return damaged("%s is unreadable", l.mark.Name())
	}
	if had := binary.BigEndian.Uint64(record[:]); have < had {
		return damaged("%s held entries up to %d, and those after %d are missing or altered", l.cfg.Dir, had, have)
	}
	return nil
}

func (l *fileLog) setMark(index uint64) error {
	record := binary.BigEndian.AppendUint64(make([]byte, 0, 8+checksumSize), index)
	_, err := l.mark.WriteAt(binary.BigEndian.AppendUint32(record, crc32.Checksum(record, castagnoli)), 0)
	return err
}

func checksum(entry *raft.Log) uint32 {
	head := make([]byte, 0, 32)
	head = binary.BigEndian.AppendUint64(head, entry.Index)
	head = binary.BigEndian.AppendUint64(head, entry.Term)
	head = append(append(head, byte(entry.Type), byte(len(entry.Extensions))), entry.Extensions...)
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data)
}

func (l *fileLog) bounds() (first, last uint64, err error) {
	if l.end == 0 {
		return 0, 0, nil
	}
	first, err = l.wal.FirstIndex()
	return first, l.end, err
}

func (l *fileLog) get(index uint64, entry *raft.Log) (err error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	defer func() {
		if recover() != nil { // raft-wal's decoder trusts its input
			err = damaged("log entry %d in %s is unreadable", index, l.cfg.Dir)
		}
	}()
	if err := l.wal.GetLog(index, entry); err != nil {
		return damaged("log entry %d in %s is unreadable: %v", index, l.cfg.Dir, err)
	}
	if split := len(entry.Extensions) - checksumSize; split >= 0 && entry.Index == index {
		stored := binary.BigEndian.Uint32(entry.Extensions[split:])
		if entry.Extensions = entry.Extensions[:split]; checksum(entry) == stored {
			return nil
		}
	}
	return damaged("log entry %d in %s fails its checksum", index, l.cfg.Dir)
}

func (l *fileLog) append(entries []*raft.Log) error {
	copies := make([]raft.Log, len(entries))
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		copies[i], summed[i] = *entry, &copies[i]
		copies[i].Extensions = binary.BigEndian.AppendUint32(slices.Clip(entry.Extensions), checksum(entry))
	}
	if err := l.change(func() error { return l.wal.StoreLogs(summed) }); err != nil {
		return err
	}
	l.end = entries[len(entries)-1].Index
	_ = l.setMark(l.end) // the old mark is still a lower bound
	return nil
}

func (l *fileLog) cutFrom(index uint64) error {
	if err := errors.Join(l.setMark(index-1), l.mark.Sync()); err != nil {
		return err
	}
	l.end = index - 1
	return l.change(l.cutToEnd)
}

func (l *fileLog) cutToEnd() error {
	last, err := l.wal.LastIndex()
	if err != nil {
		return err
	}
	return l.wal.DeleteRange(l.end+1, last)
}

func (l *fileLog) dropThrough(index uint64) error {
	return l.change(func() error { return l.wal.DeleteRange(0, index) })
}

func (l *fileLog) startFile() error {
	return l.change(func() error { return l.reopen(true) })
}

func (l *fileLog) change(apply func() error) error {
	if l.broken {
		if err := l.reopen(false); err != nil {
			return err
		}
	}
	err := apply()
	l.broken = err != nil
	return err
}

func (l *fileLog) reopen(newSegment bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.wal.Close(); err != nil {
		return err
	}
	reopened, err := openWAL(l.cfg, newSegment)
	if err != nil {
		return fmt.Errorf("reopen the log: %w", err)
	}
	l.wal = reopened
	return l.cutToEnd() // a write that failed may have reached the disk all the same
}

func (l *fileLog) Get(key []byte) ([]byte, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.wal.Get(key)
}

func (l *fileLog) GetUint64(key []byte) (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.wal.GetUint64(key)
}

func (l *fileLog) Set(key, value []byte) error {
	return l.change(func() error { return l.wal.Set(key, value) })
}

func (l *fileLog) SetUint64(key []byte, value uint64) error {
	return l.change(func() error { return l.wal.SetUint64(key, value) })
}

func (l *fileLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.wal.Close(), l.mark.Close())
}
