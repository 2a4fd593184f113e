package acpllm_test

import (
	"context"
	"strings"
	"testing"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

// The agent uses a tool of its own and says something, before it calls the caller's twice at once.
const toolScript = "@@activity\n@@echo Let me see.\n@@tool double {\"n\":2}\n@@tool double {\"n\":3}"

func doubling(t *testing.T) compose.ToolsNodeConfig {
	type input struct {
		N int `json:"n"`
	}
	double, err := utils.InferTool("double", "Doubles a number", func(_ context.Context, in input) (int, error) { return 2 * in.N, nil })
	check(t, err)
	return compose.ToolsNodeConfig{Tools: []tool.BaseTool{double}}
}

func TestAReActAgentRunsItsToolsAndNotTheActivity(t *testing.T) {
	agent, err := react.NewAgent(t.Context(), &react.AgentConfig{ToolCallingModel: scripted(t, acpllm.Config{}), ToolsConfig: doubling(t)})
	check(t, err)
	whole, err := agent.Generate(t.Context(), acpllm.UserMessages(toolScript))
	check(t, err)
	stream, err := agent.Stream(t.Context(), acpllm.UserMessages(toolScript))
	check(t, err)
	for _, answer := range []*schema.Message{whole, joined(t, stream)} {
		equal(t, answer.Content, "RESULT 4 | 6")
		equal(t, acpllm.Details(answer).Continuity, protocol.ContinuityReused)
	}
}

func TestAReActAgentStoresEachMessageOfANamedSessionOnce(t *testing.T) {
	chat := scripted(t, acpllm.Config{StateDir: t.TempDir()})
	agent, err := react.NewAgent(t.Context(), &react.AgentConfig{ToolCallingModel: chat, ToolsConfig: doubling(t)})
	check(t, err)
	session := acpllm.WithSession("sums")
	answer, err := agent.Generate(t.Context(), acpllm.UserMessages(toolScript), react.WithChatModelOptions(session))
	check(t, err)
	equal(t, answer.Content, "RESULT 4 | 6")
	equal(t, strings.Count(ask(t, chat, "@@history", session).Content, "@@activity"), 1)
}

func TestAReActAgentGoesOnFromAHistoryWithoutItsToolRounds(t *testing.T) {
	chat := scripted(t, acpllm.Config{StateDir: t.TempDir()})
	agent, err := react.NewAgent(t.Context(), &react.AgentConfig{ToolCallingModel: chat, ToolsConfig: doubling(t)})
	check(t, err)
	session := acpllm.WithSession("sums")
	var history []*schema.Message
	for _, prompt := range []string{toolScript, toolScript, "I am Ada"} {
		history = append(history, schema.UserMessage(prompt))
		answer, err := agent.Generate(t.Context(), history, react.WithChatModelOptions(session))
		check(t, err)
		history = append(history, answer)
	}
	contains(t, ask(t, chat, "@@history", session).Content, "Ada")
}

func TestAnADKAgentStreamsWithTools(t *testing.T) {
	agent, err := adk.NewChatModelAgent(t.Context(), &adk.ChatModelAgentConfig{
		Name: "doubler", Description: "Doubles", Instruction: "Use the tool.",
		Model:       scripted(t, acpllm.Config{StreamTextWithTools: true}),
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: doubling(t)},
	})
	check(t, err)
	events := adk.NewRunner(t.Context(), adk.RunnerConfig{Agent: agent, EnableStreaming: true}).Query(t.Context(), toolScript)
	var last *schema.Message
	for event, ok := events.Next(); ok; event, ok = events.Next() {
		check(t, event.Err)
		last, _, err = adk.GetMessage(event)
		check(t, err)
	}
	equal(t, last.Content, "RESULT 4 | 6")
}

func TestTextCanStreamBesideTools(t *testing.T) {
	chat := scripted(t, acpllm.Config{StreamTextWithTools: true})
	stream := begin(t, chat, "@@chunk early\n@@hang", model.WithTools([]*schema.ToolInfo{{Name: "unused"}}))
	defer stream.Close()
	chunk, err := stream.Recv()
	check(t, err)
	equal(t, chunk.Content, "early")
}

func TestArgumentsKeepTheirDigits(t *testing.T) {
	const arguments = `{"z":9007199254740993,"a":1}`
	bound, err := scripted(t, acpllm.Config{}).WithTools([]*schema.ToolInfo{{Name: "count"}})
	check(t, err)
	answer := ask(t, bound, "@@tool count "+arguments)
	equal(t, answer.ResponseMeta.FinishReason, "tool_calls")
	equal(t, answer.ToolCalls[0].Function, schema.FunctionCall{Name: "count", Arguments: arguments})
}

func TestTheToolChoiceHolds(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	bound, err := chat.WithTools([]*schema.ToolInfo{{Name: "first"}, {Name: "second"}})
	check(t, err)
	equal(t, ask(t, chat, "@@tools").Content, "[]")
	equal(t, ask(t, bound, "@@tools", model.WithToolChoice(schema.ToolChoiceForbidden)).Content, "[]")

	onlySecond := ask(t, bound, "@@tools", model.WithToolChoice(schema.ToolChoiceAllowed, "second"))
	check(t, chat.BindTools([]*schema.ToolInfo{{Name: "second"}}))
	equal(t, onlySecond.Content, ask(t, chat, "@@tools").Content)
	contains(t, onlySecond.Content, "second")

	forced := model.WithToolChoice(schema.ToolChoiceForced, "second")
	equal(t, ask(t, bound, "@@tool second {}", forced).ToolCalls[0].Function.Name, "second")
	_, err = bound.Generate(t.Context(), acpllm.UserMessages("@@echo no call"), forced)
	_ = failure(t, err, protocol.ErrorKindInvalidOutput)
	_, err = bound.Generate(t.Context(), acpllm.UserMessages("hi"), model.WithToolChoice(schema.ToolChoiceForced, "third"))
	_ = failure(t, err, protocol.ErrorKindInvalidInput, "third")
}
