package acpllm

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

// Eino tells that a stream was closed only to one who sends, so a silent turn sends nothing this often.
const probeInterval = 200 * time.Millisecond

// chunker turns the events of a turn into chunks.
type chunker struct {
	turn   *turn
	writer *schema.StreamWriter[*model.CallbackOutput]
	held   strings.Builder
	// The state of each activity that was sent last.
	sent map[string]*protocol.Activity
}

func stream(ctx context.Context, turn *turn) *schema.StreamReader[*model.CallbackOutput] {
	reader, writer := schema.Pipe[*model.CallbackOutput](1)
	chunks := &chunker{turn: turn, writer: writer, sent: map[string]*protocol.Activity{}}
	go func() {
		defer writer.Close()
		defer chunks.watchForClose()()
		defer func() {
			// A caller cannot recover from a panic of its callback in this goroutine.
			if cause := recover(); cause != nil {
				writer.Send(nil, fmt.Errorf("acp-llm: a callback panicked: %v\n%s", cause, debug.Stack()))
			}
		}()
		chunks.end(turn.finish(ctx, chunks.add))
	}()
	return schema.StreamReaderWithConvert(reader, func(output *model.CallbackOutput) (*model.CallbackOutput, error) {
		if output == nil {
			return nil, schema.ErrNoValue
		}
		return output, nil
	})
}

func (c *chunker) watchForClose() (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stopping:
				return
			case <-time.After(probeInterval):
				c.send(nil)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (c *chunker) add(event *protocol.Event) {
	text := valueOr(event.Text, "")
	switch event.Type {
	case protocol.EventTypeText:
		if c.turn.holdsText {
			c.held.WriteString(text)
		} else {
			c.sendChunk(schema.Message{Content: text})
		}
	case protocol.EventTypeReasoning:
		c.sendChunk(schema.Message{ReasoningContent: text})
	case protocol.EventTypeActivity:
		// Each event has all the output so far, which would make the joined chunks grow quadratically.
		last, next := c.sent[event.Activity.ID], event.Activity
		if last == nil || last.Status != next.Status || last.Title != next.Title || string(last.Input) != string(next.Input) {
			c.sendActivity(next)
		}
	}
}

func (c *chunker) end(response *protocol.Response, err error) {
	if err != nil {
		if c.held.Len() > 0 {
			c.sendChunk(schema.Message{Content: c.held.String()})
		}
		c.writer.Send(nil, err)
		return
	}
	for _, activity := range response.Activity {
		if jsonText(activity) != jsonText(c.sent[activity.ID]) {
			c.sendActivity(&activity)
		}
	}
	last := lastChunk(response)
	last.Content = c.held.String()
	c.send(callbackOutput(last, response))
}

func (c *chunker) sendActivity(activity *protocol.Activity) {
	c.sent[activity.ID] = activity
	c.sendChunk(schema.Message{Extra: map[string]any{activityKey: activityLines(*activity)}})
}

func (c *chunker) sendChunk(chunk schema.Message) {
	chunk.Role = schema.Assistant
	c.send(&model.CallbackOutput{Message: &chunk})
}

func (c *chunker) send(output *model.CallbackOutput) {
	if isClosed := c.writer.Send(output, nil); isClosed {
		c.turn.call.End()
	}
}
