package state_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
)

// intactSnapshot frames entries between a header and a trailer with the right checksum.
func intactSnapshot(t *testing.T, entries ...*storepb.SnapshotEntry) []byte {
	t.Helper()
	var out []byte
	add := func(entry *storepb.SnapshotEntry) {
		body, err := proto.Marshal(entry)
		if err != nil {
			t.Fatal(err)
		}
		out = append(binary.AppendUvarint(out, uint64(len(body))), body...)
	}
	add(&storepb.SnapshotEntry{Entry: &storepb.SnapshotEntry_Header_{Header: &storepb.SnapshotEntry_Header{Version: storepb.Version, Index: 7}}})
	for _, entry := range entries {
		add(entry)
	}
	checksum := crc32.Checksum(out, crc32.MakeTable(crc32.Castagnoli))
	add(&storepb.SnapshotEntry{Entry: &storepb.SnapshotEntry_Trailer_{Trailer: &storepb.SnapshotEntry_Trailer{Checksum: checksum}}})
	return out
}

func TestRestoreNeverSkipsWhatItDoesNotKnow(t *testing.T) {
	record := func(kind string) *storepb.SnapshotEntry {
		return &storepb.SnapshotEntry{Entry: &storepb.SnapshotEntry_Record_{Record: &storepb.SnapshotEntry_Record{Kind: kind, Id: "id"}}}
	}
	known := record(state.Kind[*storepb.Policy]())
	if err := state.New().Restore(bytes.NewReader(intactSnapshot(t, known))); err != nil {
		t.Fatal(err)
	}
	foreign := &storepb.SnapshotEntry{}
	foreign.ProtoReflect().SetUnknown([]byte{0xfa, 0x7, 0}) // field 127
	for _, entry := range []*storepb.SnapshotEntry{record("Retired"), foreign} {
		store := state.New()
		err := store.Restore(bytes.NewReader(intactSnapshot(t, entry, known)))
		if err == nil || !strings.Contains(err.Error(), "unknown") || store.Index() != 0 {
			t.Errorf("a snapshot with %v gave %v, and index %d", entry, err, store.Index())
		}
	}
}
