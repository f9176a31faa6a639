// Package structs holds coffer's domain types, their validation and the
// sentinel errors that every layer shares. The JSON form of a type is its form
// in the HTTP API.
package structs
