//go:build unix

package acpllm_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
)

func isGone(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

func TestCancellingOrClosingAStreamReachesTheAgent(t *testing.T) {
	for _, closes := range []bool{false, true} {
		log := filepath.Join(t.TempDir(), "log")
		chat := scripted(t, acpllm.Config{Command: []string{scriptedAgent, "--log", log}})
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		stream, err := chat.Stream(ctx, acpllm.UserMessages("@@chunk early\n@@hang"))
		check(t, err)
		_, err = stream.Recv()
		check(t, err)

		if closes {
			stream.Close()
		} else {
			cancel()
			_, err = drain(stream)
			equal(t, err, context.Canceled)
		}
		eventually(t, "the agent is told", func() bool {
			received, _ := os.ReadFile(log)
			return strings.Contains(string(received), "session/cancel")
		})
		equal(t, ask(t, chat, "@@echo still here").Content, "still here")
	}
}

func TestCloseEndsTheCallsAndTheAgent(t *testing.T) {
	chat := scripted(t, acpllm.Config{})
	pid := stateOf(t, chat).Pid
	stream := begin(t, chat, "@@chunk early\n@@hang")
	_, err := stream.Recv()
	check(t, err)

	check(t, chat.Close())
	equal(t, isGone(pid), true)
	_, err = drain(stream)
	_ = failure(t, err, protocol.ErrorKindClosed)
	_, err = chat.Generate(t.Context(), acpllm.UserMessages("hi"))
	contains(t, failure(t, err, protocol.ErrorKindClosed).Message, "closed with Close")
}

func TestADroppedModelEndsItsAgent(t *testing.T) {
	chat, err := acpllm.NewChatModel(t.Context(), &acpllm.Config{Command: []string{scriptedAgent}})
	check(t, err)
	pid := stateOf(t, chat).Pid
	eventually(t, "the agent is gone", func() bool {
		runtime.GC()
		return isGone(pid)
	})
}

func TestTheBinaryIsFoundBySettingOrElseExplained(t *testing.T) {
	binary, err := exec.LookPath("acp-llm")
	check(t, err)
	t.Setenv("PATH", t.TempDir())
	_, err = acpllm.NewChatModel(t.Context(), nil)
	_ = failure(t, err, protocol.ErrorKindAgentNotFound, "cargo install", "Config.Binary")

	scripted(t, acpllm.Config{Binary: binary})
	t.Setenv("ACP_LLM_BINARY", binary)
	scripted(t, acpllm.Config{})
}

func TestABinaryOfAnotherProtocolIsNamed(t *testing.T) {
	for words, script := range map[string]string{
		// The real program refuses when it is asked for a protocol that is not its own.
		"99":                     `while read -r line; do printf '%s\n' "$line" | sed 's/"protocol":1/"protocol":99/'; done | acp-llm rpc`,
		"9.0.0, with protocol 2": `read -r _; echo '{"id":1,"result":{"protocol":2,"version":"9.0.0"}}'`,
		"no such command":        "echo no such command >&2; exit 2",
		"cannot be read":         "echo Welcome",
	} {
		binary := file(t, "other", "#!/bin/sh\n"+script+"\n")
		_, err := acpllm.NewChatModel(t.Context(), &acpllm.Config{Binary: binary})
		_ = failure(t, err, protocol.ErrorKindUnsupported, binary, "does not speak protocol 1", words)
	}
}
