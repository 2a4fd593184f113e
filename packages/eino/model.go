// Package acpllm makes a coding agent that speaks ACP, such as Claude Code or Codex, an Eino chat model.
//
// It translates to and from the acp-llm program, which runs the agents. The guide is
// docs/guides/eino.md in acp-llm's repository.
package acpllm

import (
	"context"
	"slices"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

var _ model.ToolCallingChatModel = (*ChatModel)(nil)

// ChatModel is an agent as an Eino model. It is safe for concurrent use, apart from BindTools.
type ChatModel struct {
	client *client
	tools  []*schema.ToolInfo
}

// NewChatModel starts acp-llm and checks the settings. The agent starts with the first call.
// ctx limits only this function.
func NewChatModel(ctx context.Context, config *Config) (*ChatModel, error) {
	if config == nil {
		config = &Config{}
	}
	client, err := open(ctx, *config)
	if err != nil {
		return nil, err
	}
	return &ChatModel{client: client}, nil
}

// UserMessages makes a user message of each text.
func UserMessages(texts ...string) []*schema.Message {
	messages := make([]*schema.Message, len(texts))
	for i, text := range texts {
		messages[i] = schema.UserMessage(text)
	}
	return messages
}

// Generate returns the whole answer. Handlers see the agent's activity meanwhile.
func (m *ChatModel) Generate(ctx context.Context, input []*schema.Message, opts ...model.Option) (*schema.Message, error) {
	ctx, turn, err := m.begin(ctx, input, opts, false)
	if err != nil {
		return nil, failed(ctx, err)
	}
	response, err := turn.finish(ctx, func(*protocol.Event) {})
	if err != nil {
		return nil, failed(ctx, err)
	}
	message := wholeMessage(response)
	callbacks.OnEnd(ctx, callbackOutput(message, response))
	return message, nil
}

// Stream returns the answer in chunks. Closing the stream cancels the turn.
func (m *ChatModel) Stream(ctx context.Context, input []*schema.Message, opts ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	ctx, turn, err := m.begin(ctx, input, opts, true)
	if err != nil {
		return nil, failed(ctx, err)
	}
	_, outputs := callbacks.OnEndWithStreamOutput(ctx, stream(ctx, turn))
	return schema.StreamReaderWithConvert(outputs, func(output *model.CallbackOutput) (*schema.Message, error) {
		return output.Message, nil
	}), nil
}

func (m *ChatModel) begin(ctx context.Context, input []*schema.Message, opts []model.Option, isStream bool) (context.Context, *turn, error) {
	common := model.GetCommonOptions(&model.Options{Tools: m.tools}, opts...)
	ctx = callbacks.EnsureRunInfo(ctx, m.GetType(), components.ComponentOfChatModel)
	ctx = callbacks.OnStart(ctx, &model.CallbackInput{
		Messages:   input,
		Tools:      common.Tools,
		ToolChoice: common.ToolChoice,
		Config: &model.Config{
			Model:     valueOr(common.Model, m.client.config.SelectModel),
			MaxTokens: valueOr(common.MaxTokens, 0),
			Stop:      common.Stop,
		},
	})
	turn, err := beginTurn(ctx, m.client, input, common, model.GetImplSpecificOptions(&options{}, opts...), isStream)
	return ctx, turn, err
}

func failed(ctx context.Context, err error) error {
	callbacks.OnError(ctx, err)
	return err
}

// WithTools returns a model that offers these tools, and shares this one's agents.
func (m *ChatModel) WithTools(tools []*schema.ToolInfo) (model.ToolCallingChatModel, error) {
	bound := &ChatModel{client: m.client}
	if err := bound.BindTools(tools); err != nil {
		return nil, err
	}
	return bound, nil
}

// BindTools changes this model's tools. Prefer WithTools, which is safe beside running calls.
func (m *ChatModel) BindTools(tools []*schema.ToolInfo) error {
	if _, err := toTools(tools); err != nil {
		return err
	}
	m.tools = slices.Clone(tools)
	return nil
}

// GetType names the component for callback handlers.
func (m *ChatModel) GetType() string { return "ChatModel/ACP" }

// IsCallbacksEnabled tells Eino that the model calls the handlers itself.
func (m *ChatModel) IsCallbacksEnabled() bool { return true }

// Notices returns what acp-llm remarked on the Config.
func (m *ChatModel) Notices() []string { return slices.Clone(m.client.opened.Notices) }

// Prepare starts the agent and opens a session, so that the first call need not.
func (m *ChatModel) Prepare(ctx context.Context) error {
	_, err := request[struct{}](ctx, m.client, "prepare", protocol.OfTarget{Client: m.client.opened.Client})
	return err
}

// Info returns the agent's models, capabilities, options and commands. It spends no tokens.
func (m *ChatModel) Info(ctx context.Context) (*protocol.Info, error) {
	return m.client.info(ctx)
}

// Quota returns how much of the plan is used, as far as the agent tells.
func (m *ChatModel) Quota(ctx context.Context) (*protocol.Quota, error) {
	return request[protocol.Quota](ctx, m.client, "quota", protocol.OfClient{Client: m.client.opened.Client})
}

// RemoveSession removes a session that WithSession named.
func (m *ChatModel) RemoveSession(ctx context.Context, name string) (*protocol.Removal, error) {
	params := protocol.OfSession{Client: m.client.opened.Client, Session: protocol.SessionChoice{Name: &name}}
	return request[protocol.Removal](ctx, m.client, "session/remove", params)
}

// Close ends acp-llm and its agents, also for the models that WithTools has made.
// Without it they end with your program, or when the garbage collector frees the last of those models.
func (m *ChatModel) Close() error { return m.client.conn.Close() }
