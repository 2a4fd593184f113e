package acpllm_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/schema"
)

type observation struct {
	what  string
	value any
}

func observed(ctx context.Context) (context.Context, <-chan observation) {
	seen := make(chan observation, 100)
	note := func(ctx context.Context, info *callbacks.RunInfo, when string, value any) context.Context {
		seen <- observation{fmt.Sprintf("%s %s", info.Component, when), value}
		return ctx
	}
	handler := callbacks.NewHandlerBuilder().
		OnStartFn(func(ctx context.Context, info *callbacks.RunInfo, input callbacks.CallbackInput) context.Context {
			return note(ctx, info, "start", input)
		}).
		OnEndFn(func(ctx context.Context, info *callbacks.RunInfo, output callbacks.CallbackOutput) context.Context {
			return note(ctx, info, "end", output)
		}).
		OnErrorFn(func(ctx context.Context, info *callbacks.RunInfo, err error) context.Context {
			return note(ctx, info, "error", err)
		}).
		OnEndWithStreamOutputFn(func(ctx context.Context, info *callbacks.RunInfo, outputs *schema.StreamReader[callbacks.CallbackOutput]) context.Context {
			go func() {
				defer outputs.Close()
				for output, err := outputs.Recv(); err == nil; output, err = outputs.Recv() {
					if model.ConvCallbackOutput(output).TokenUsage != nil {
						note(ctx, info, "end", output)
					}
				}
			}()
			return ctx
		}).Build()
	return callbacks.InitCallbacks(ctx, nil, handler), seen
}

func next[T any](t *testing.T, seen <-chan observation, what string) T {
	t.Helper()
	got := receive(t, seen)
	equal(t, got.what, what)
	return got.value.(T)
}

func TestHandlersSeeActivityWhileGenerateRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx, seen := observed(ctx)
	chat := scripted(t, acpllm.Config{})
	go func() { _, _ = chat.Generate(ctx, acpllm.UserMessages("@@activity\n@@hang")) }()

	equal(t, len(next[*model.CallbackInput](t, seen, "ChatModel start").Messages), 1)
	input := next[*tool.CallbackInput](t, seen, "Tool start")
	contains(t, input.ArgumentsInJSON, "notes.txt")
	equal(t, []any{input.Extra["acp_kind"], input.Extra["acp_title"]}, []any{"read", "Read notes.txt"})
	output := next[*tool.CallbackOutput](t, seen, "Tool end")
	equal(t, output.Extra["acp_status"], "completed")
	for _, key := range []string{"acp_tool_call_id", "acp_raw_output", "acp_locations", "acp_content", "acp_meta"} {
		if output.Extra[key] == nil {
			t.Errorf("%s is missing from %v", key, output.Extra)
		}
	}
	cancel()
	equal(t, next[error](t, seen, "ChatModel error"), context.Canceled)
}

func TestHandlersGetTheModelAndTheUsage(t *testing.T) {
	ctx, seen := observed(t.Context())
	chat := scripted(t, acpllm.Config{SelectModel: "large"})
	_, err := chat.Generate(ctx, acpllm.UserMessages("hi"))
	check(t, err)
	stream, err := chat.Stream(ctx, acpllm.UserMessages("hi"))
	check(t, err)
	joined(t, stream)
	for range 2 {
		equal(t, next[*model.CallbackInput](t, seen, "ChatModel start").Config.Model, "large")
		output := next[*model.CallbackOutput](t, seen, "ChatModel end")
		equal(t, output.Config.Model, "large")
		equal(t, output.TokenUsage.CompletionTokens, 7)
	}
}

func TestActivityThatFailsOrBreaksOffIsAnError(t *testing.T) {
	const update = `@@update {"sessionUpdate":"tool_call","toolCallId":%q,"title":"Run","kind":"think","status":%q}` + "\n"
	ctx, seen := observed(t.Context())
	script := fmt.Sprintf(update, "a", "failed") + fmt.Sprintf(update, "b", "in_progress") + "@@exit 1"
	_, err := scripted(t, acpllm.Config{}).Generate(ctx, acpllm.UserMessages(script))
	_ = failure(t, err, protocol.ErrorKindAgentExited)
	for _, what := range []string{"ChatModel start", "Tool start", "Tool error", "Tool start", "Tool error", "ChatModel error"} {
		next[any](t, seen, what)
	}
}

func TestActivityIsAChunkOfItsOwn(t *testing.T) {
	stream := begin(t, scripted(t, acpllm.Config{}), "@@activity\n@@hang")
	defer stream.Close()
	for status := any(nil); status != "completed"; {
		chunk, err := stream.Recv()
		check(t, err)
		equal(t, chunk.Content, "")
		equal(t, chunk.ToolCalls, nil)
		activity := acpllm.Activity(chunk)
		equal(t, activity[0].Function.Name, "read")
		status = activity[0].Extra["acp_status"]
	}
}

func TestOnSessionUpdateGetsTextWhileGenerateRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	chat := scripted(t, acpllm.Config{OnSessionUpdate: func(event protocol.Event) {
		if event.Type == protocol.EventTypeText && *event.Text == "early" {
			cancel()
		}
	}})
	_, err := chat.Generate(ctx, acpllm.UserMessages("@@chunk early\n@@hang"))
	equal(t, err, context.Canceled)
}

func TestAPanicInAStreamsCallbackIsItsError(t *testing.T) {
	chat := scripted(t, acpllm.Config{OnSessionUpdate: func(protocol.Event) { panic("oops") }})
	_, err := drain(begin(t, chat, "hi"))
	contains(t, fmt.Sprint(err), "panicked: oops")
}

func TestOnSessionInfoIsCalledOnceForASession(t *testing.T) {
	var infos []acpllm.SessionInfo
	chat := scripted(t, acpllm.Config{SelectModel: "large", OnSessionInfo: func(info acpllm.SessionInfo) { infos = append(infos, info) }})
	first := ask(t, chat, "one")
	_, err := chat.Generate(t.Context(), []*schema.Message{schema.UserMessage("one"), first, schema.UserMessage("two")})
	check(t, err)
	equal(t, len(infos), 1)
	equal(t, infos[0].SessionID, *acpllm.Details(first).SessionID)
	equal(t, []string{infos[0].Model, infos[0].Models[0].ID, infos[0].Models[1].ID}, []string{"large", "small", "large"})
}

const askToRun = `@@permit {"toolCall":{"toolCallId":"1","kind":"execute","title":"Run it","rawInput":{"command":"make all"}}}`

func TestOnPermissionDecides(t *testing.T) {
	type key struct{}
	chat := scripted(t, acpllm.Config{AutoApprove: true, OnPermission: func(ctx context.Context, request *protocol.Permission) (protocol.Decision, error) {
		if request.Activity.Title != "Run it" {
			t.Errorf("asked about %v", request.Activity)
		}
		return ctx.Value(key{}).(func() (protocol.Decision, error))()
	}})
	for _, test := range []struct {
		decide func() (protocol.Decision, error)
		want   string
	}{
		{func() (protocol.Decision, error) { return protocol.DecisionAllowOnce, nil }, "allow_once "},
		{func() (protocol.Decision, error) { return protocol.DecisionRejectOnce, nil }, "reject_once "},
		{func() (protocol.Decision, error) { return "", nil }, "allow_once "},
		{func() (protocol.Decision, error) { return "sure", nil }, "reject_once "},
		{func() (protocol.Decision, error) { return protocol.DecisionAllowOnce, errors.New("oops") }, "reject_once "},
		{func() (protocol.Decision, error) { panic("oops") }, "reject_once "},
	} {
		answer, err := chat.Generate(context.WithValue(t.Context(), key{}, test.decide), acpllm.UserMessages(askToRun))
		check(t, err)
		equal(t, answer.Content, test.want)
	}
}

func TestOnPermissionLearnsThatNobodyWaits(t *testing.T) {
	steps := make(chan string, 2)
	chat := scripted(t, acpllm.Config{OnPermission: func(ctx context.Context, _ *protocol.Permission) (protocol.Decision, error) {
		steps <- "asked"
		<-ctx.Done()
		steps <- "withdrawn"
		return "", ctx.Err()
	}})
	stream := begin(t, chat, askToRun)
	equal(t, receive(t, steps), "asked")
	stream.Close()
	equal(t, receive(t, steps), "withdrawn")
}
