// Package protocol holds the messages of "acp-llm rpc", generated from its JSON Schema.
//
// Where the protocol has one of several objects, the struct has the fields of them all.
package protocol

//go:generate go run ../internal/generate ../../rpc.schema.json types.go

// Version is the version of the protocol that these types describe.
const Version = 1
