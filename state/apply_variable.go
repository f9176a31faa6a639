package state

import (
	"cmp"
	"slices"
	"unique"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/structs"
)

// Conflicts reports whether op's check-and-set, or a lock, stands in its way.
func (v *View) Conflicts(op *storepb.VariableOp) bool {
	current := v.Variable(structs.Key{Namespace: op.Namespace, Path: op.Path})
	if op.Cas != nil && *op.Cas != current.modifyIndex() {
		return true
	}
	var lock *storepb.Lock
	if current != nil {
		lock = current.Lock
	}
	holds := lock != nil && !lock.Lapsed && lock.Id == op.Lock.GetId()
	switch op.Verb {
	case storepb.VariableOp_VERB_CHECK:
		return false
	case storepb.VariableOp_VERB_DELETE, storepb.VariableOp_VERB_PURGE:
		return lock != nil
	case storepb.VariableOp_VERB_ACQUIRE:
		return lock != nil && !holds
	case storepb.VariableOp_VERB_RENEW, storepb.VariableOp_VERB_RELEASE:
		return !holds
	default:
		// A writer that names a lock counts on still holding it.
		return (lock != nil || op.Lock.GetId() != "") && !holds
	}
}

// applyVariable returns the variable as op leaves it. Conflicts were ruled out before.
func (b *batch) applyVariable(op *storepb.VariableOp) (*Variable, error) {
	key := structs.Key{Namespace: op.Namespace, Path: op.Path}
	stored := b.History(key)
	live := stored != nil && !stored.isDeleted()
	if op.Verb == storepb.VariableOp_VERB_CHECK {
		return nil, nil
	}
	if live && stored.ManagedBy != op.Manager {
		if stored.ManagedBy == "" {
			return nil, refuse(storepb.Result_OUTCOME_CONFLICT, "variable %s exists already, and is not taken over", key)
		}
		return nil, refuse(storepb.Result_OUTCOME_INVALID, "variable %s is managed by %s, and cannot be changed by hand", key, stored.ManagedBy)
	}
	switch op.Verb {
	case storepb.VariableOp_VERB_SET, storepb.VariableOp_VERB_ACQUIRE:
		return b.setVariable(key, stored, op)
	case storepb.VariableOp_VERB_DELETE:
		if !live {
			return nil, nil
		}
		return nil, b.deleteVariable(stored, true)
	case storepb.VariableOp_VERB_PURGE:
		return nil, b.deleteVariable(stored, false)
	case storepb.VariableOp_VERB_RENEW, storepb.VariableOp_VERB_RELEASE:
		if !live || stored.Lock == nil { // an earlier operation of this command removed it
			return nil, refuse(storepb.Result_OUTCOME_CONFLICT, "variable %s is not locked", key)
		}
		if op.Verb == storepb.VariableOp_VERB_RENEW {
			return b.renewLock(stored), nil
		}
		return b.freeLock(stored), nil
	default:
		return nil, unknown("variable operation %d", op.Verb)
	}
}

func (b *batch) setVariable(key structs.Key, stored *Variable, op *storepb.VariableOp) (*Variable, error) {
	namespace, ok := Get[*storepb.Namespace](b, key.Namespace)
	if !ok {
		return nil, refuse(storepb.Result_OUTCOME_INVALID, "namespace %q does not exist", key.Namespace)
	}
	key.Namespace = namespace.ID // one copy for all of its variables
	next := Variable{Key: key}
	if stored != nil {
		next = *stored
	}
	if next.isDeleted() {
		next.CreateIndex, next.CreateTime, next.ManagedBy = b.index, b.cmd.Time, op.Manager
	}
	if len(op.Ciphertext) > 0 {
		versions := append([]*VariableVersion{b.newVersion(Sealed{b.meta.activeKey, op.Ciphertext})}, next.Versions...)
		next.Versions = newest(versions, namespace.Value)
	}
	if op.Verb == storepb.VariableOp_VERB_ACQUIRE {
		next.Lock = &storepb.Lock{Id: op.Lock.GetId(), Ttl: op.Lock.GetTtl(), Delay: op.Lock.GetDelay(), RenewIndex: b.index}
	}
	return b.modify(stored, &next), nil
}

func (b *batch) deleteVariable(stored *Variable, soft bool) error {
	if stored == nil {
		return nil
	}
	if !stored.isDeleted() {
		for pin := range List[*storepb.Pin](b, PinID(stored.Key, "")) {
			return refuse(storepb.Result_OUTCOME_INVALID, "variable %s cannot be deleted: %s needs it", stored.Key, pin.Value.Holder)
		}
	}
	if !soft {
		b.modify(stored, nil)
		return nil
	}
	versions := stored.Versions
	if stored.Current() == nil && len(versions) > 0 {
		versions = versions[1:] // or locking and deleting would pile up marks
	}
	b.modify(stored, &Variable{Key: stored.Key, Versions: append([]*VariableVersion{b.newVersion(Sealed{})}, versions...)})
	return nil
}

// PinID returns the ID of the Pin record by which holder keeps the variable at
// key from being deleted.
func PinID(key structs.Key, holder string) string {
	return key.Namespace + ":" + key.Path + ":" + holder
}

func (b *batch) purgeDeleted(op *storepb.PurgeDeleted) {
	stored := b.History(structs.Key{Namespace: op.Namespace, Path: op.Path})
	if stored != nil && stored.isDeleted() && stored.ModifyIndex == op.DeleteIndex {
		b.store(stored, nil, false)
	}
}

func (b *batch) newVersion(content Sealed) *VariableVersion {
	return &VariableVersion{Index: b.index, Time: b.cmd.Time, Author: intern(b.cmd.Author), Sealed: content}
}

// intern shares the few strings that many rows hold.
func intern(s string) string { return unique.Make(s).Value() }

// newest returns as many versions as the namespace keeps, and at least one.
// Marks of deletes do not count.
func newest(versions []*VariableVersion, namespace *storepb.Namespace) []*VariableVersion {
	room := max(namespace.HistoryVersions, 1)
	for i, version := range versions {
		if version.IsDelete() {
			continue
		}
		if room--; room == 0 && i+1 < len(versions) {
			return slices.Clone(versions[:i+1]) // a mere slice would keep the others alive
		}
	}
	return versions
}

// modify stores a change that readers are to notice.
func (b *batch) modify(before, after *Variable) *Variable {
	if after != nil {
		after.ModifyIndex, after.ModifyTime = b.index, b.cmd.Time
	}
	b.meta.variablesIndex = b.index
	b.store(before, after, true)
	return after
}

// store replaces a variable in every table that holds it, and keeps its
// namespace's account. Either may be nil.
func (b *batch) store(before, after *Variable, noticed bool) {
	for _, table := range [...]string{variablesTable, deletedTable, lockedTable} {
		if from, to := before.within(table), after.within(table); from != nil || to != nil {
			replace(b, table, from, to)
		}
	}
	b.updateTally(cmp.Or(after, before).Namespace, func(t *tally) {
		t.bytes += after.size() - before.size()
		if noticed {
			t.changeIndex = b.index
			if after.within(variablesTable) == nil {
				t.deleteIndex = b.index
			}
		}
	})
}

// within returns v if it belongs in the table, or else nil.
func (v *Variable) within(table string) *Variable {
	if v == nil || v.isDeleted() != (table == deletedTable) || table == lockedTable && v.Lock == nil {
		return nil
	}
	return v
}

func stampOf(v *Variable) *storepb.Result_Stamp {
	if v == nil {
		return &storepb.Result_Stamp{}
	}
	return &storepb.Result_Stamp{
		CreateIndex: v.CreateIndex, CreateTime: v.CreateTime,
		ModifyIndex: v.ModifyIndex, ModifyTime: v.ModifyTime,
		Lock: v.Lock,
	}
}
