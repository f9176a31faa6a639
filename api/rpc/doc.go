// Package rpc is coffer's gRPC API: the schema in variables.proto, and the code
// generated from it. Send the token as the metadata "authorization: Bearer TOKEN".
package rpc
