// Package structs holds coffer's domain types, their validation and the
// sentinel errors that every layer shares. The JSON form of a type is its form
// in the HTTP API.
//
// A later release may add fields, add values to a list of states or kinds, and
// raise a limit. So name the fields in a literal, and expect values that you do
// not know.
package structs
