package eino_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

const thinkThenGreet = "@@think Let me see.\n@@echo Hello there"

// Only the session that got this script plays its second round.
const twoRounds = `@@think Sums.
@@tool add {"a": 1, "b": 2}
@@then add {"a": 3, "b": 4}`

func checkGreeting(t *testing.T, b backend, answer *schema.Message) {
	t.Helper()
	equal(t, "the text", answer.Content, "Hello there")
	equal(t, "the reasoning", strings.TrimSpace(answer.ReasoningContent), "Let me see.")
	equal(t, "the finish reason", answer.ResponseMeta.FinishReason, "stop")
	usage := answer.ResponseMeta.Usage
	if usage == nil {
		t.Fatal("there is no usage")
	}
	equal(t, "the input", usage.PromptTokens, b.InputTokens)
	equal(t, "the cached input", usage.PromptTokenDetails.CachedTokens, b.CachedTokens)
	equal(t, "the output", usage.CompletionTokens, b.OutputTokens)
	equal(t, "the total", usage.TotalTokens, b.InputTokens+b.OutputTokens)
}

func TestGenerateGivesTextReasoningAndUsage(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		answer, err := chatModel(t, b.Name).Generate(t.Context(), user(thinkThenGreet))
		check(t, err)
		checkGreeting(t, b, answer)
	})
}

func TestStreamGivesReasoningThenTextAndUsage(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		stream, err := chatModel(t, b.Name).Stream(t.Context(), user(thinkThenGreet))
		check(t, err)
		chunks := chunksOf(t, stream)
		checkGreeting(t, b, joined(t, chunks))
		equal(t, "the first chunk's text", chunks[0].Content, "")
	})
}

func TestAnEchoedAnswerFindsItsSession(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		model, history := chatModel(t, b.Name), user(thinkThenGreet+"\n@@next echo again")
		first, err := model.Generate(t.Context(), history)
		check(t, err)
		second, err := model.Generate(t.Context(), append(history, first, schema.UserMessage("On.")))
		check(t, err)
		equal(t, "the second answer", second.Content, "again")
	})
}

func addingAgent(t *testing.T, b backend) *react.Agent {
	t.Helper()
	type pair struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	add, err := utils.InferTool("add", "Add two numbers",
		func(_ context.Context, p pair) (int, error) { return p.A + p.B, nil })
	check(t, err)
	agent, err := react.NewAgent(t.Context(), &react.AgentConfig{
		ToolCallingModel: chatModel(t, b.Name),
		ToolsConfig:      compose.ToolsNodeConfig{Tools: []tool.BaseTool{add}},
	})
	check(t, err)
	return agent
}

func checkSum(t *testing.T, answer *schema.Message) {
	t.Helper()
	// Codex puts lines of its own before a result.
	if !regexp.MustCompile(`^RESULT (.*\n)*7$`).MatchString(answer.Content) {
		t.Errorf("the answer %q does not report 7", answer.Content)
	}
}

func TestAReActAgentRunsAGoTool(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		answer, err := addingAgent(t, b).Generate(t.Context(), user(twoRounds))
		check(t, err)
		checkSum(t, answer)
	})
}

func TestAStreamingReActAgentRunsAGoTool(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		stream, err := addingAgent(t, b).Stream(t.Context(), user(twoRounds))
		check(t, err)
		checkSum(t, joined(t, chunksOf(t, stream)))
	})
}
