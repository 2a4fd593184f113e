package acpllm_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	printed, err := command.Output()
	check(t, err)
	return string(printed)
}

func TestTheManualsProgram(t *testing.T) {
	forAgents(t, func(t *testing.T, agent string) {
		before := processes(t)
		equal(t, output(t, "manual", agent, "@@echo Good day.", "@@echo A joke."), "Good day.\nA joke.")
		awaitOnly(t, before)
	}, "scripted-agent", "claude", "codex", "gemini")
}

func TestTheGuidesProgram(t *testing.T) {
	if !strings.Contains(read(t, checkout, "docs/guides/eino.md"), read(t, "examples/guide/main.go")) {
		t.Error("docs/guides/eino.md does not show examples/guide/main.go as it is")
	}
	forAgents(t, func(t *testing.T, _ string) {
		before := processes(t)
		equal(t, output(t, "guide"), "Nothing yet.\nRESULT sunny in Oslo\n")
		awaitOnly(t, before)
	}, "claude")
}

func TestKillingTheHostLeavesNoProcess(t *testing.T) {
	forAgents(t, func(t *testing.T, agent string) {
		before := processes(t)
		host := exec.Command("manual", agent, "@@echo first", "@@slow 6000 100")
		printed, err := host.StdoutPipe()
		check(t, err)
		check(t, host.Start())
		words, err := bufio.NewReader(printed).ReadString(' ')
		check(t, err)
		equal(t, words, "first\nw0 ")
		if now := newSince(t, before); len(now) < 3 {
			t.Errorf("the host, acp-llm and the agent are not all among %q", now)
		}

		check(t, host.Process.Kill())
		_ = host.Wait()
		awaitOnly(t, before)
	}, "scripted-agent", "claude", "codex")
}

// processes lists the id and the command line of each live process in the sandbox.
func processes(t *testing.T) (found []string) {
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	check(t, err)
	for _, file := range files {
		if line, _ := os.ReadFile(file); len(line) > 0 {
			found = append(found, file+" "+string(line))
		}
	}
	return found
}

func newSince(t *testing.T, before []string) []string {
	return slices.DeleteFunc(processes(t), func(process string) bool { return slices.Contains(before, process) })
}

// awaitOnly polls, because only a parent is told when a process ends.
func awaitOnly(t *testing.T, allowed []string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left := newSince(t, allowed)
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("these processes are left: %q", left)
		}
	}
}
