package admission

import "github.com/coffer/coffer/structs"

// Write is a variable that a caller is about to store.
type Write struct {
	Key structs.Key
	// Content is all that would be stored: for a patch, the merged items.
	Content structs.Content
	// Previous is the stored variable, or nil if there is none.
	Previous *structs.Variable
	Caller   structs.Identity
	// Unseen names the items of Content that the caller neither sent nor may
	// read. No warning or refusal tells of them.
	Unseen []string
	// MayRead is whether the caller may read the variable. If not, no warning
	// or refusal tells of Previous.
	MayRead bool
}

// Result is an admitted write.
type Result struct {
	// Content is what to store, after any remediation.
	Content  structs.Content
	Warnings []string
}
