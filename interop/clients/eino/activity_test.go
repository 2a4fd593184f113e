package eino_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/callbacks"
	"github.com/cloudwego/eino/components"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

const readNotes = "What is in notes.txt?"

type activity struct{ ID, Title, Status string }

type vendorField struct {
	Gateway struct{ Activity []activity } `json:"acp_llm"`
}

// Callbacks get messages, not bytes, so a modifier moves the records to where they can see them.
func keep(message *schema.Message, field vendorField) *schema.Message {
	if message.Extra == nil {
		message.Extra = map[string]any{}
	}
	message.Extra["activity"] = field.Gateway.Activity
	return message
}

func activityOf(message *schema.Message) []activity {
	records, _ := message.Extra["activity"].([]activity)
	return records
}

func watched(t *testing.T, handler *callbacks.HandlerBuilder) context.Context {
	info := &callbacks.RunInfo{Component: components.ComponentOfChatModel}
	return callbacks.InitCallbacks(t.Context(), info, handler.Build())
}

func checkNotesWereRead(t *testing.T, last activity, message *schema.Message) {
	t.Helper()
	equal(t, "the last status", last.Status, "completed")
	equal(t, "the number of calls to run", len(message.ToolCalls), 0)
	for _, text := range []string{last.Title, message.ReasoningContent} {
		if !strings.Contains(text, "notes.txt") {
			t.Errorf("%q does not name the file", text)
		}
	}
}

func TestACallbackSeesEachActivityOnce(t *testing.T) {
	fromBody := func(_ context.Context, message *schema.Message, raw []byte) (*schema.Message, error) {
		var body struct {
			Choices [1]struct{ Message vendorField }
		}
		err := json.Unmarshal(raw, &body)
		return keep(message, body.Choices[0].Message), err
	}
	onEachBackend(t, func(t *testing.T, b backend) {
		var seen []activity
		ctx := watched(t, callbacks.NewHandlerBuilder().OnEndFn(
			func(ctx context.Context, _ *callbacks.RunInfo, output callbacks.CallbackOutput) context.Context {
				seen = activityOf(model.ConvCallbackOutput(output).Message)
				return ctx
			}))
		answer, err := chatModel(t, b.InWorkspace).Generate(ctx, user(readNotes),
			openai.WithResponseMessageModifier(fromBody))
		check(t, err)
		if len(seen) != 1 {
			t.Fatalf("the callback saw %v, want one record", seen)
		}
		checkNotesWereRead(t, seen[0], answer)
	})
}

func TestAStreamCallbackSeesEachUpdate(t *testing.T) {
	fromChunk := func(_ context.Context, message *schema.Message, raw []byte, end bool) (*schema.Message, error) {
		if end {
			return message, nil
		}
		var chunk vendorField
		err := json.Unmarshal(raw, &chunk)
		return keep(message, chunk), err
	}
	onEachBackend(t, func(t *testing.T, b backend) {
		var copied *schema.StreamReader[*schema.Message]
		ctx := watched(t, callbacks.NewHandlerBuilder().OnEndWithStreamOutputFn(
			func(ctx context.Context, _ *callbacks.RunInfo, outputs *schema.StreamReader[callbacks.CallbackOutput]) context.Context {
				copied = schema.StreamReaderWithConvert(outputs, func(output callbacks.CallbackOutput) (*schema.Message, error) {
					return model.ConvCallbackOutput(output).Message, nil
				})
				return ctx
			}))
		stream, err := chatModel(t, b.InWorkspace).Stream(ctx, user(readNotes),
			openai.WithResponseChunkMessageModifier(fromChunk))
		check(t, err)
		defer stream.Close()

		var seen []activity
		var lastUpdate *schema.Message
		for _, chunk := range chunksOf(t, copied) {
			if records := activityOf(chunk); len(records) > 0 {
				seen, lastUpdate = append(seen, records...), chunk
			}
		}
		if len(seen) < 2 {
			t.Fatalf("the callback saw %v, want a start and an end", seen)
		}
		first, last := seen[0], seen[len(seen)-1]
		equal(t, "the last id", last.ID, first.ID)
		equal(t, "whether it began completed", first.Status == "completed", false)
		checkNotesWereRead(t, last, lastUpdate)
	})
}
