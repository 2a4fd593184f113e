package acpllm

import (
	"context"
	"runtime"

	"acp-llm/eino/internal/rpc"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

// window is how many batches of events may wait here for a slow reader.
const window = 16

// turn is one call of the model, from when it has been sent.
type turn struct {
	client    *client
	call      *rpc.Call
	notices   []string
	holdsText bool
}

// beginTurn always asks for a stream, as handlers see activity in Generate too.
func beginTurn(ctx context.Context, c *client, input []*schema.Message, common *model.Options, own *options, isStream bool) (*turn, error) {
	request, err := toRequest(input, common, own)
	if err != nil {
		return nil, err
	}
	// Eino's agents send the whole conversation in each step.
	request.WholeHistory = true
	// What nobody has seen yet can be asked for again, if it breaks off or is not valid.
	request.WholeJSON = !isStream
	request.WholeText = !isStream && c.config.OnSessionUpdate == nil

	params := protocol.Turn{Client: c.opened.Client, Session: own.session, Request: request, Window: optional(window)}
	call, err := c.conn.Begin(ctx, "stream", params)
	if err != nil {
		return nil, err
	}
	mayCall := len(request.Tools) > 0 && valueOr(common.ToolChoice, "") != schema.ToolChoiceForbidden
	holdsText := mayCall && !c.config.StreamTextWithTools
	return &turn{client: c, call: call, notices: ignoredIn(input, common), holdsText: holdsText}, nil
}

// finish gives each event to the callbacks and to onEvent, and returns the response.
func (t *turn) finish(ctx context.Context, onEvent func(*protocol.Event)) (*protocol.Response, error) {
	defer runtime.KeepAlive(t.client)
	defer t.call.End()

	tools := toolCallbacks{ctx: ctx, byID: map[string]*toolRun{}}
	var response protocol.Response
	err := publicError(t.call.Wait(&response, func(events []protocol.Event) {
		for _, event := range events {
			if onUpdate := t.client.config.OnSessionUpdate; onUpdate != nil {
				onUpdate(event)
			}
			if event.Type == protocol.EventTypeActivity {
				tools.update(event.Activity)
			}
			onEvent(&event)
		}
	}))
	tools.endAll(err)
	if err != nil {
		return nil, err
	}
	response.Notices = append(response.Notices, t.notices...)
	t.client.reportSession(ctx, &response)
	return &response, nil
}
