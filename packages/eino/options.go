package acpllm

import (
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
)

type options struct {
	session      *protocol.SessionChoice
	effort, mode string
	format       any
}

// WithSession continues the session of that name, which is kept on disk. Send the new messages,
// alone or after those that the session ends with.
func WithSession(name string) model.Option {
	return model.WrapImplSpecificOptFn(func(o *options) { o.session = &protocol.SessionChoice{Name: &name} })
}

// WithEffort chooses the reasoning effort for one call.
func WithEffort(effort string) model.Option {
	return model.WrapImplSpecificOptFn(func(o *options) { o.effort = effort })
}

// WithMode chooses the agent's mode for one call.
func WithMode(mode string) model.Option {
	return model.WrapImplSpecificOptFn(func(o *options) { o.mode = mode })
}

// WithJSON makes the answer's Content one JSON value and nothing else.
func WithJSON() model.Option {
	return model.WrapImplSpecificOptFn(func(o *options) { o.format = "json" })
}

// WithJSONSchema makes the answer's Content JSON that is valid by a schema, or else the call fails.
// The schema is any value that encodes as one, such as a json.RawMessage.
func WithJSONSchema(schema any) model.Option {
	return model.WrapImplSpecificOptFn(func(o *options) { o.format = map[string]any{"schema": schema} })
}
