package state_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-memdb"
	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

var keyA = structs.Key{Namespace: "n", Path: "a"}

func TestRepeatedCommandGetsItsFirstResult(t *testing.T) {
	m := newMachine(t, "n")
	request := func(sequence, floor uint64, value string) *storepb.Command {
		command := m.command(set(keyA, value))
		command.Request = &storepb.RequestID{Session: 7, Sequence: sequence, Floor: floor}
		return command
	}
	first := m.want(storepb.Result_OUTCOME_APPLIED, request(1, 1, "one"))
	m.want(storepb.Result_OUTCOME_APPLIED, request(2, 1, "two"))
	m.reload(m.Snapshot())
	if again := m.submit(request(1, 1, "one"))[0]; !proto.Equal(again, first) {
		t.Errorf("the repeat got %v, want %v", again, first)
	}
	// Its proposer has given up on 3, so a copy that turns up late must not apply.
	m.want(storepb.Result_OUTCOME_APPLIED, request(4, 4, "four"))
	m.want(storepb.Result_OUTCOME_OUTDATED, request(3, 1, "three"))
	m.want(storepb.Result_OUTCOME_OUTDATED, request(1, 1, "one"))
	if v := m.View().Variable(keyA); string(v.Current().Ciphertext) != "four" || len(v.Versions) != 3 {
		t.Errorf("the variable is %q, with %d versions", v.Current().Ciphertext, len(v.Versions))
	}
}

func TestCommandIsRefusedIfItsPremisesChanged(t *testing.T) {
	policy := state.Kind[*storepb.Policy]()
	for name, c := range map[string]struct {
		expect    *storepb.Expectation
		meanwhile *storepb.Op
		rules     bool
	}{
		"rules":    {nil, putRecord("p", &storepb.Policy{}), true},
		"key":      {nil, putRecord("key-2", &storepb.RootKey{State: storepb.RootKey_STATE_ACTIVE}), false},
		"record":   {&storepb.Expectation{Subject: storepb.Expectation_SUBJECT_RECORD, Group: policy, Name: "p"}, putRecord("p", &storepb.Policy{}), false},
		"kind":     {&storepb.Expectation{Subject: storepb.Expectation_SUBJECT_KIND, Group: policy, Index: 1}, putRecord("q", &storepb.Policy{}), false},
		"variable": {&storepb.Expectation{Subject: storepb.Expectation_SUBJECT_VARIABLE, Group: "n", Name: "b"}, set(structs.Key{Namespace: "n", Path: "b"}, "x"), false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "n")
			write, change := m.command(set(keyA, "x")), m.command(c.meanwhile)
			if change.ChangesRules = c.rules; c.expect != nil {
				write.Expectations = []*storepb.Expectation{c.expect}
			}
			m.want(storepb.Result_OUTCOME_APPLIED, write)
			m.want(storepb.Result_OUTCOME_APPLIED, change)
			m.want(storepb.Result_OUTCOME_OUTDATED, write)
		})
	}
}

func TestWhatIsNotUnderstoodStopsTheServer(t *testing.T) {
	newer := putRecord("p", &storepb.Policy{})
	newer.GetPutRecord().Body = []byte{0xf8, 0x7, 1} // field 127
	for want, command := range map[string]*storepb.Command{
		"command version":    {Version: storepb.Version + 1},
		"operation":          {Version: 1, Ops: []*storepb.Op{{}}},
		"variable operation": {Version: 1, Ops: []*storepb.Op{variableOp(99, keyA, "")}},
		"kind of record":     {Version: 1, Ops: []*storepb.Op{{Op: &storepb.Op_PutRecord{PutRecord: &storepb.PutRecord{Kind: "Future"}}}}},
		"field":              {Version: 1, Ops: []*storepb.Op{newer}},
	} {
		_, err := state.New().Apply([]state.Entry{{Index: 9, Data: marshal(command)}})
		if err == nil || !strings.Contains(err.Error(), "unknown "+want) || !strings.Contains(err.Error(), "newer coffer") {
			t.Errorf("an unknown %s gave %v", want, err)
		}
	}
}

func TestResealingNeverOverwritesANewerWrite(t *testing.T) {
	m := newMachine(t, "n")
	old := m.mustApply(set(keyA, "old")).Index
	m.mustApply(putRecord("key-2", &storepb.RootKey{State: storepb.RootKey_STATE_ACTIVE}))
	newer := m.mustApply(set(keyA, "new")).Index
	removeKey := deleteRecord(state.Kind[*storepb.RootKey](), firstKey)
	m.want(storepb.Result_OUTCOME_CONFLICT, m.command(removeKey))

	m.mustApply(&storepb.Op{Op: &storepb.Op_ResealVersion{ResealVersion: &storepb.ResealVersion{
		Namespace: "n", Path: "a", VersionIndex: old, Ciphertext: []byte("resealed"),
	}}})
	v := m.View().Variable(keyA)
	if v.ModifyIndex != newer || string(v.Versions[0].Ciphertext) != "new" || string(v.Versions[1].Ciphertext) != "resealed" {
		t.Errorf("got index %d and %q, %q", v.ModifyIndex, v.Versions[0].Ciphertext, v.Versions[1].Ciphertext)
	}
	m.mustApply(removeKey)
}

func TestManagedAndPinnedVariables(t *testing.T) {
	m := newMachine(t, "n")
	managed := set(keyA, "x")
	managed.GetVariable().Manager = "certificates"
	m.mustApply(set(keyA, "x"), putRecord(state.PinID(keyA, "db"), &storepb.Pin{Holder: "db"}))
	m.want(storepb.Result_OUTCOME_CONFLICT, m.command(managed))

	purge := variableOp(storepb.VariableOp_VERB_PURGE, keyA, "")
	m.want(storepb.Result_OUTCOME_INVALID, m.command(purge))
	m.mustApply(deleteRecord(state.Kind[*storepb.Pin](), state.PinID(keyA, "db")), purge)

	m.mustApply(managed)
	m.want(storepb.Result_OUTCOME_INVALID, m.command(set(keyA, "by hand")))
	m.want(storepb.Result_OUTCOME_INVALID, m.command(purge))
}

// sample has an entry of every kind.
func sample(t tester) *machine {
	m := newMachine(t, "n")
	lock := variableOp(storepb.VariableOp_VERB_ACQUIRE, keyA, "two")
	lock.GetVariable().Lock = &storepb.Lock{Id: "held"}
	gone := structs.Key{Namespace: "n", Path: "gone"}
	m.mustApply(set(keyA, "one"), set(gone, "x"))
	command := m.command(lock, variableOp(storepb.VariableOp_VERB_DELETE, gone, ""))
	command.Request = &storepb.RequestID{Session: 1, Sequence: 1}
	m.want(storepb.Result_OUTCOME_APPLIED, command)
	return m
}

func TestRestoredBackupIsAboveEveryOldIndex(t *testing.T) {
	m := sample(t)
	watches := memdb.NewWatchSet()
	m.View().Watching(watches).Variable(keyA)
	if err := m.Restore(bytes.NewReader(m.encode(m.View().Snapshot().Restored(500)))); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if watches.WatchCtx(ctx) != nil {
		t.Error("the watcher did not wake")
	}
	view := m.View()
	if v := view.Variable(keyA); v.ModifyIndex != 500 || v.Lock != nil || len(v.Versions) != 2 {
		t.Errorf("the variable is %+v", v)
	}
	for name, index := range map[string]uint64{
		"rules": view.RulesIndex(), "variables": view.VariablesIndex(), "deletes": view.Usage("n").DeleteIndex, "a kind": view.KindIndex("Role"),
	} {
		if index != 500 {
			t.Errorf("the index of %s is %d", name, index)
		}
	}
	if _, ok := state.Get[*storepb.Restoration](view, state.RestorationID); !ok {
		t.Error("there is no Restoration record")
	}
}

func TestDamagedSnapshotChangesNothing(t *testing.T) {
	m := sample(t)
	whole := m.encode(m.Snapshot())
	damaged := [][]byte{append(bytes.Clone(whole), 0)}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, whole[:i], flipped)
	}
	for i, snapshot := range damaged {
		if m.Restore(bytes.NewReader(snapshot)) == nil {
			t.Fatalf("damage %d went unnoticed", i)
		}
	}
	if !bytes.Equal(m.encode(m.Snapshot()), whole) {
		t.Error("a refused snapshot changed the state")
	}
}

// FuzzRestore checks that whatever is accepted can be written and read again.
func FuzzRestore(f *testing.F) {
	for _, m := range []*machine{sample(f), newMachine(f)} {
		f.Add(m.encode(m.Snapshot()))
		f.Add(m.encode(m.Snapshot().Restored(99)))
	}
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		m := &machine{Store: state.New(), t: t}
		if m.Restore(bytes.NewReader(snapshot)) != nil {
			if m.Index() != 0 {
				t.Fatal("a refused snapshot changed the state")
			}
			return
		}
		first := m.encode(m.Snapshot())
		if m.reload(m.Snapshot()); !bytes.Equal(m.encode(m.Snapshot()), first) {
			t.Fatal("the state does not survive a second snapshot")
		}
	})
}
