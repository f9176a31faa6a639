package structs

// Revision is the part that every stored object other than a variable has. The
// server sets it, and ignores it in a request.
type Revision struct {
	CreateIndex uint64
	ModifyIndex uint64
	// Hash changes when the object does.
	Hash []byte
}
