package structs_test

import (
	"testing"

	"github.com/coffer/coffer/structs"
)

func TestAnOperationIsValidatedAsAWhole(t *testing.T) {
	if err := (structs.TxnOp{Op: structs.TxnDelete, Namespace: structs.DefaultNamespace, Path: "a"}).Validate(); err != nil {
		t.Errorf("a delete, which has no items: %v", err)
	}
	if (structs.TxnOp{Op: structs.TxnSet, Namespace: structs.DefaultNamespace, Path: "/a", Content: structs.Content{Items: structs.Items{"k": "v"}}}).Validate() == nil {
		t.Error("a set with good items and a bad path passes")
	}
}
