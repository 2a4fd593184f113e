package acpllm

import (
	"context"

	"acp-llm/eino/protocol"
)

// PermissionFunc decides whether the agent may use one of its own tools. An empty decision leaves
// that to the policy, and an error or a panic refuses. The context is that of the call, and also
// ends when the agent no longer waits.
type PermissionFunc func(context.Context, *protocol.Permission) (protocol.Decision, error)

func (decide PermissionFunc) answer(ctx context.Context, request *protocol.Permission) (*protocol.PermissionReply, error) {
	decision, err := decide(ctx, request)
	return &protocol.PermissionReply{Decision: optional(decision)}, err
}
