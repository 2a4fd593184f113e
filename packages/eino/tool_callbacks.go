package acpllm

import (
	"context"
	"fmt"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components"
	"github.com/cloudwego/eino/components/tool"
)

// toolCallbacks shows handlers each activity as the run of a tool: one start, and one end or error.
type toolCallbacks struct {
	ctx  context.Context
	runs []*toolRun
	byID map[string]*toolRun
}

type toolRun struct {
	activity *protocol.Activity
	// ctx is nil until the start has been told.
	ctx      context.Context
	hasEnded bool
}

func (t *toolCallbacks) update(activity *protocol.Activity) {
	run := t.byID[activity.ID]
	if run == nil {
		run = &toolRun{}
		t.byID[activity.ID], t.runs = run, append(t.runs, run)
	}
	run.activity = activity
	switch {
	case activity.Status == "completed":
		t.end(run, nil)
	case activity.Status == "failed":
		t.end(run, fmt.Errorf("the agent's tool %s failed: %s", activity.ID, activity.Title))
	// Agents announce a call before the model has written its input.
	case activity.Status != "pending" || string(activity.Input) != "{}":
		t.start(run)
	}
}

// endAll leaves no handler with an open span.
func (t *toolCallbacks) endAll(err error) {
	for _, run := range t.runs {
		t.end(run, err)
	}
}

func (t *toolCallbacks) start(run *toolRun) {
	if run.ctx != nil {
		return
	}
	info := &callbacks.RunInfo{Name: string(run.activity.Kind), Type: "Tool/ACP", Component: components.ComponentOfTool}
	input := &tool.CallbackInput{ArgumentsInJSON: string(run.activity.Input), Extra: extraOf(run.activity)}
	run.ctx = callbacks.OnStart(callbacks.ReuseHandlers(t.ctx, info), input)
}

func (t *toolCallbacks) end(run *toolRun, err error) {
	if run.hasEnded {
		return
	}
	t.start(run)
	run.hasEnded = true
	if err != nil {
		callbacks.OnError(run.ctx, err)
		return
	}
	output := &tool.CallbackOutput{Extra: extraOf(run.activity)}
	if text := string(run.activity.Output); text != "null" {
		output.Response = text
	}
	callbacks.OnEnd(run.ctx, output)
}
