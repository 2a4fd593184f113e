package acpllm_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

// shellScript makes the model run a command with the agent's own tool.
func shellScript(agent, command string) string {
	if agent == "codex" {
		return `@@tool exec "text((await tools.exec_command({\"cmd\":\"` + command + `\"})).output)"`
	}
	return `@@tool Bash {"command":"` + command + `"}`
}

func TestTheManualsSettingsAndToolMapping(t *testing.T) {
	forAgents(t, func(t *testing.T, agent string) {
		folder := t.TempDir()
		chat := open(t, agent, acpllm.Config{Cwd: folder, Env: []string{"BIRD=heron"}, AutoApprove: true})
		var started []string
		handler := callbacks.NewHandlerBuilder().OnStartFn(func(ctx context.Context, info *callbacks.RunInfo, input callbacks.CallbackInput) context.Context {
			if input, ok := input.(*tool.CallbackInput); ok && strings.Contains(input.ArgumentsInJSON, "printenv") {
				started = append(started, info.Name)
			}
			return ctx
		}).Build()
		ctx := callbacks.InitCallbacks(t.Context(), nil, handler)
		prompt := acpllm.UserMessages(shellScript(agent, "printenv BIRD >> birds"))

		whole, err := chat.Generate(ctx, prompt)
		check(t, err)
		stream, err := chat.Stream(ctx, prompt)
		check(t, err)
		streamed, err := schema.ConcatMessageStream(stream)
		check(t, err)

		equal(t, read(t, folder, "birds"), "heron\nheron\n")
		equal(t, started, []string{"execute", "execute"})
		for _, answer := range []*schema.Message{whole, streamed} {
			equal(t, len(answer.ToolCalls), 0)
			activity := acpllm.Activity(answer)
			equal(t, len(activity), 1)
			equal(t, []any{activity[0].Function.Name, activity[0].Extra["acp_status"]}, []any{"execute", "completed"})
		}
	}, "claude", "codex")
}

func TestNothingIsWrittenUnlessTheCallbackAllowsIt(t *testing.T) {
	forAgents(t, func(t *testing.T, agent string) {
		for _, decision := range []protocol.Decision{"", protocol.DecisionAllowOnce} {
			chat := open(t, agent, acpllm.Config{OnPermission: func(context.Context, *protocol.Permission) (protocol.Decision, error) {
				return decision, nil
			}})
			_, err := chat.Generate(t.Context(), acpllm.UserMessages(shellScript(agent, "touch made")))
			check(t, err)
			_, err = os.Stat("made")
			equal(t, err == nil, decision != "")
		}
	}, "claude")
}

func TestAPlainModelStreamsInAReActAgent(t *testing.T) {
	type input struct {
		N int `json:"n"`
	}
	double, err := utils.InferTool("double", "Doubles a number", func(_ context.Context, in input) (int, error) { return 2 * in.N, nil })
	check(t, err)
	forAgents(t, func(t *testing.T, agent string) {
		var info acpllm.SessionInfo
		chat := open(t, agent, acpllm.Config{Plain: true, OnSessionInfo: func(told acpllm.SessionInfo) { info = told }})
		looping, err := react.NewAgent(t.Context(), &react.AgentConfig{
			ToolCallingModel: chat,
			ToolsConfig:      compose.ToolsNodeConfig{Tools: []tool.BaseTool{double}},
		})
		check(t, err)
		stream, err := looping.Stream(t.Context(), acpllm.UserMessages("@@echo Let me see.\n@@tool double {\"n\":21}"))
		check(t, err)
		answer, err := schema.ConcatMessageStream(stream)
		check(t, err)

		// Codex tells its model how long each call took.
		equal(t, regexp.MustCompile(`Wall time: .*\nOutput:\n`).ReplaceAllString(answer.Content, ""), "RESULT 42")
		equal(t, acpllm.Details(answer).Continuity, protocol.ContinuityReused)
		if answer.ResponseMeta.Usage.CompletionTokens == 0 || len(info.Models) == 0 || info.SessionID == "" {
			t.Errorf("the usage is %+v, and the session %+v", answer.ResponseMeta.Usage, info)
		}
	}, "scripted-agent", "claude", "codex")
}
