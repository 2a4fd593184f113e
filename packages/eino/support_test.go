package acpllm_test

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/schema"
)

const patience = 30 * time.Second

var scriptedAgent string

func TestMain(m *testing.M) {
	var err error
	if scriptedAgent, err = exec.LookPath("scripted-agent"); err != nil {
		log.Fatal("the tests need acp-llm and scripted-agent on PATH, which \"interop/run eino\" provides")
	}
	m.Run()
}

// scripted makes a model of the scripted agent, unless the Config has a Command.
func scripted(t *testing.T, config acpllm.Config) *acpllm.ChatModel {
	t.Helper()
	if config.Command == nil {
		config.Command = []string{scriptedAgent}
	}
	chat, err := acpllm.NewChatModel(t.Context(), &config)
	check(t, err)
	t.Cleanup(func() { check(t, chat.Close()) })
	return chat
}

func ask(t *testing.T, chat model.BaseChatModel, prompt string, opts ...model.Option) *schema.Message {
	t.Helper()
	answer, err := chat.Generate(t.Context(), acpllm.UserMessages(prompt), opts...)
	check(t, err)
	return answer
}

func begin(t *testing.T, chat model.BaseChatModel, prompt string, opts ...model.Option) *schema.StreamReader[*schema.Message] {
	t.Helper()
	stream, err := chat.Stream(t.Context(), acpllm.UserMessages(prompt), opts...)
	check(t, err)
	return stream
}

func drain(stream *schema.StreamReader[*schema.Message]) (chunks []*schema.Message, err error) {
	defer stream.Close()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return chunks, nil
		} else if err != nil {
			return chunks, err
		}
		chunks = append(chunks, chunk)
	}
}

func joined(t *testing.T, stream *schema.StreamReader[*schema.Message]) *schema.Message {
	t.Helper()
	message, err := schema.ConcatMessageStream(stream)
	check(t, err)
	return message
}

type agentState struct {
	Pid     int
	Cwd     string
	Args    []string
	Options map[string]any
	Params  json.RawMessage
}

func stateOf(t *testing.T, chat model.BaseChatModel, opts ...model.Option) (state agentState) {
	t.Helper()
	check(t, json.Unmarshal([]byte(ask(t, chat, "@@state", opts...).Content), &state))
	return state
}

func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func failure(t *testing.T, err error, kind protocol.ErrorKind, words ...string) *acpllm.Error {
	t.Helper()
	var typed *acpllm.Error
	if !errors.As(err, &typed) || typed.Kind != kind {
		t.Fatalf("got %#v, want an error of the kind %s", err, kind)
	}
	contains(t, err.Error(), words...)
	return typed
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from %q", word, text)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

// eventually is for what another process does, which sends no event.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
