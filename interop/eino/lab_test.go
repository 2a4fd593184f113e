package acpllm_test

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	acpllm "acp-llm/eino"
)

var checkout = os.Getenv("CHECKOUT")

func TestMain(m *testing.M) {
	if os.Getenv("ACP_LLM_SANDBOX") == "" {
		log.Fatal(`these tests start real agents, so they run only through "interop/run eino"`)
	}
	m.Run()
}

// forAgents runs a test once for each agent, in a new directory and HOME, on the scripted model.
func forAgents(t *testing.T, test func(t *testing.T, agent string), agents ...string) {
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) {
			t.Chdir(t.TempDir())
			// The sandbox removes it. An agent may still write there when the test ends.
			home, err := os.MkdirTemp("", "home")
			check(t, err)
			t.Setenv("HOME", home)
			pointAt(t, agent, startModel(t))
			test(t, agent)
		})
	}
}

func startModel(t *testing.T) (url string) {
	model := exec.Command("scripted-model", "--port", "0", "--replies", filepath.Join(checkout, "interop/eino/replies.json"))
	output, err := model.StdoutPipe()
	check(t, err)
	check(t, model.Start())
	t.Cleanup(func() {
		_ = model.Process.Kill()
		_ = model.Wait()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(line)
}

func pointAt(t *testing.T, agent, url string) {
	var offline map[string]struct{ Env map[string]json.RawMessage }
	check(t, json.Unmarshal([]byte(strings.ReplaceAll(read(t, checkout, "interop/offline.json"), "{url}", url)), &offline))
	for name, raw := range offline[agent].Env {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		t.Setenv(name, value)
	}
}

func open(t *testing.T, agent string, config acpllm.Config) *acpllm.ChatModel {
	if agent == "scripted-agent" {
		config.Command = []string{agent}
	} else {
		config.Agent = agent
	}
	chat, err := acpllm.NewChatModel(t.Context(), &config)
	check(t, err)
	t.Cleanup(func() { check(t, chat.Close()) })
	return chat
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(content)
}
