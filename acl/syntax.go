package acl

import "fmt"

// maxDepth bounds the nesting of brackets. The deepest valid policy has 12.
const maxDepth = 16

var errTooDeep = fmt.Errorf("brackets are nested more than %d deep", maxDepth)

// A node is a value in either syntax. Unlike a decoded struct it keeps unknown
// and repeated keys, so that none is dropped unnoticed.
type node struct {
	kind     nodeKind
	text     string // of a textNode
	children []node // of a listNode or objectNode

	// A child of an object has a key and, in HCL, perhaps labels.
	key    string
	labels []string
	line   int
}

type nodeKind int

const (
	otherNode nodeKind = iota // a number, boolean or null
	textNode
	listNode
	objectNode
)
