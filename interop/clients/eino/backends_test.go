package eino_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/schema"
)

// See python/backends.py.
type backend struct {
	Name         string `json:"name"`
	InWorkspace  string `json:"in_workspace"`
	InputTokens  int    `json:"input_tokens"`
	CachedTokens int    `json:"cached_tokens"`
	OutputTokens int    `json:"output_tokens"`
}

func onEachBackend(t *testing.T, test func(*testing.T, backend)) {
	var backends []backend
	if err := json.Unmarshal([]byte(os.Getenv("GATEWAY_BACKENDS")), &backends); err != nil {
		t.Fatalf("GATEWAY_BACKENDS: %v; run interop/run clients", err)
	}
	for _, b := range backends {
		t.Run(b.Name, func(t *testing.T) { test(t, b) })
	}
}

func chatModel(t *testing.T, name string) *openai.ChatModel {
	t.Helper()
	model, err := openai.NewChatModel(t.Context(), &openai.ChatModelConfig{
		BaseURL: os.Getenv("GATEWAY_URL") + "/v1",
		APIKey:  os.Getenv("ACP_LLM_API_KEY"),
		Model:   name,
	})
	check(t, err)
	return model
}

func user(text string) []*schema.Message {
	return []*schema.Message{schema.UserMessage(text)}
}

func chunksOf(t *testing.T, stream *schema.StreamReader[*schema.Message]) []*schema.Message {
	t.Helper()
	defer stream.Close()
	var chunks []*schema.Message
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return chunks
		}
		check(t, err)
		chunks = append(chunks, chunk)
	}
}

func joined(t *testing.T, chunks []*schema.Message) *schema.Message {
	t.Helper()
	message, err := schema.ConcatMessages(chunks)
	check(t, err)
	return message
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}
