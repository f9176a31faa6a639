package snapshots

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/coffer/coffer/internal/storepb"
	"github.com/coffer/coffer/state"
)

// edit is a command for a store that no cluster drives.
type edit struct {
	*storepb.Command
	err error
}

func (e *edit) put(id string, body proto.Message) {
	encoded, err := proto.Marshal(body)
	e.err = errors.Join(e.err, err)
	e.Ops = append(e.Ops, &storepb.Op{Op: &storepb.Op_PutRecord{PutRecord: &storepb.PutRecord{Kind: state.KindOf(body), Id: id, Body: encoded}}})
}

func (e *edit) remove(record *state.Record) {
	e.Ops = append(e.Ops, &storepb.Op{Op: &storepb.Op_DeleteRecord{DeleteRecord: &storepb.DeleteRecord{Kind: record.Kind, Id: record.ID}}})
}

func (e *edit) apply(scratch *state.Store) error {
	command, err := proto.Marshal(e.Command)
	if err := errors.Join(e.err, err); err != nil {
		return err
	}
	results, err := scratch.Apply([]state.Entry{{Index: scratch.Index() + 1, Data: command}})
	if err != nil {
		return err
	}
	var result storepb.Result
	if err := proto.Unmarshal(results[0], &result); err != nil {
		return err
	}
	if result.Outcome != storepb.Result_OUTCOME_APPLIED {
		return fmt.Errorf("prepare the backup: %v %s", result.Outcome, result.Reason)
	}
	return nil
}
