package state_test

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// tester is what *testing.T, *testing.F and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

const firstKey = "key-1"

// machine drives a store as Raft would.
type machine struct {
	*state.Store
	t     tester
	index uint64
}

func newMachine(t tester, namespaces ...string) *machine {
	m := &machine{Store: state.New(), t: t}
	m.mustApply(putRecord(firstKey, &storepb.RootKey{State: storepb.RootKey_STATE_ACTIVE}))
	for _, name := range namespaces {
		m.mustApply(putRecord(name, &storepb.Namespace{HistoryVersions: 3}))
	}
	return m
}

func (m *machine) command(ops ...*storepb.Op) *storepb.Command {
	key, _ := m.View().ActiveKey()
	return &storepb.Command{Version: storepb.Version, Time: 1000, KeyId: key, RulesIndex: m.View().RulesIndex(), Ops: ops}
}

func (m *machine) submit(commands ...*storepb.Command) []*storepb.Result {
	m.t.Helper()
	var entries []state.Entry
	for _, command := range commands {
		m.index++
		entries = append(entries, state.Entry{Index: m.index, Data: marshal(command)})
	}
	encoded, err := m.Apply(entries)
	if err != nil {
		m.t.Fatalf("apply: %v", err)
	}
	results := make([]*storepb.Result, len(encoded))
	for i := range encoded {
		results[i] = &storepb.Result{}
		if err := proto.Unmarshal(encoded[i], results[i]); err != nil {
			m.t.Fatalf("result: %v", err)
		}
	}
	return results
}

func (m *machine) want(outcome storepb.Result_Outcome, command *storepb.Command) *storepb.Result {
	m.t.Helper()
	result := m.submit(command)[0]
	if result.Outcome != outcome {
		m.t.Fatalf("got %v, want %v", result, outcome)
	}
	return result
}

func (m *machine) mustApply(ops ...*storepb.Op) *storepb.Result {
	m.t.Helper()
	return m.want(storepb.Result_OUTCOME_APPLIED, m.command(ops...))
}

func (m *machine) encode(snapshot state.Snapshot) []byte {
	var out bytes.Buffer
	if _, err := snapshot.WriteTo(&out); err != nil {
		m.t.Fatalf("snapshot: %v", err)
	}
	return out.Bytes()
}

// reload replaces the store with one restored from the snapshot.
func (m *machine) reload(snapshot state.Snapshot) {
	restored := state.New()
	if err := restored.Restore(bytes.NewReader(m.encode(snapshot))); err != nil {
		m.t.Fatalf("restore: %v", err)
	}
	m.Store, m.index = restored, restored.Index()
}

func marshal(message proto.Message) []byte {
	encoded, err := proto.Marshal(message)
	if err != nil {
		panic(err)
	}
	return encoded
}

func putRecord(id string, body proto.Message) *storepb.Op {
	return &storepb.Op{Op: &storepb.Op_PutRecord{PutRecord: &storepb.PutRecord{Kind: state.KindOf(body), Id: id, Body: marshal(body)}}}
}

func deleteRecord(kind, id string) *storepb.Op {
	return &storepb.Op{Op: &storepb.Op_DeleteRecord{DeleteRecord: &storepb.DeleteRecord{Kind: kind, Id: id}}}
}

func variableOp(verb storepb.VariableOp_Verb, key structs.Key, value string) *storepb.Op {
	return &storepb.Op{Op: &storepb.Op_Variable{Variable: &storepb.VariableOp{
		Verb: verb, Namespace: key.Namespace, Path: key.Path, Ciphertext: []byte(value),
	}}}
}

func set(key structs.Key, value string) *storepb.Op {
	return variableOp(storepb.VariableOp_VERB_SET, key, value)
}
