// Package acl parses policies and decides what a caller may do. It does no I/O
// and reads no clock.
//
// The rules of all of a caller's policies form one pool, in which rules with
// the same patterns add up and deny cancels the rest. For a variable, exactly
// one rule decides: the one without a wildcard, else the matching one with the
// most literal characters in its namespace and path together, else the bytewise
// last. A workload may also read and list the paths of its [Scope], unless that
// rule is a deny.
//
// A deny on a whole namespace pattern cancels every rule whose namespace pattern
// is no closer, and decides wherever no remaining rule matches.
package acl
