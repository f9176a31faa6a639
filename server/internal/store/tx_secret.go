package store

import (
	"github.com/coffer/coffer/state"
	"github.com/coffer/coffer/structs"
)

// SecretOf is [Store.OpenSecret] for a record that was read from, or written
// to, the transaction.
func (tx *Tx) SecretOf(record *state.Record) ([]byte, error) {
	return tx.store.OpenSecret(tx.View, record)
}

// ContentOf decrypts the items of a variable that the transaction has read.
func (tx *Tx) ContentOf(stored *state.Variable) (structs.Content, error) {
	variable, err := tx.store.OpenVariable(tx.View, stored)
	return variable.Content, err
}
