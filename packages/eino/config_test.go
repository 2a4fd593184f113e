package acpllm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	acpllm "acp-llm/eino"
	"acp-llm/eino/protocol"
)

func TestTheAgentWorksInTheCurrentDirectoryUnlessToldOtherwise(t *testing.T) {
	here, err := os.Getwd()
	check(t, err)
	equal(t, stateOf(t, scripted(t, acpllm.Config{})).Cwd, here)

	other, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	equal(t, stateOf(t, scripted(t, acpllm.Config{Cwd: other})).Cwd, other)

	entries, err := os.ReadDir(stateOf(t, scripted(t, acpllm.Config{Plain: true})).Cwd)
	check(t, err)
	equal(t, len(entries), 0)
}

func TestSettingsReachTheAgent(t *testing.T) {
	words := []string{"--", "two words", `"it's"`, `back\slash\`, "$HOME `x` #", "", "line\nbreak"}
	chat := scripted(t, acpllm.Config{
		Command:     append([]string{scriptedAgent}, words...),
		Env:         []string{"GREETING=a=b"},
		SelectModel: "large",
		Effort:      "low",
		Options:     map[string]string{"style": "long"},
		System:      "Be a heron.",
		McpServers:  []acpllm.McpServer{{Name: "notes", Command: scriptedAgent, Args: []string{"--serve"}}},
	})
	check(t, chat.Prepare(t.Context()))
	state := stateOf(t, chat)
	equal(t, state.Args, words)
	equal(t, []any{state.Options["model"], state.Options["effort"], state.Options["style"]}, []any{"large", "low", "long"})
	contains(t, string(state.Params), `"notes"`, "--serve")
	equal(t, ask(t, chat, "@@env GREETING").Content, "a=b")
	contains(t, ask(t, chat, "@@history").Content, "Be a heron.")
}

func TestThePolicyHolds(t *testing.T) {
	equal(t, ask(t, scripted(t, acpllm.Config{}), askToRun).Content, "reject_once ")
	equal(t, ask(t, scripted(t, acpllm.Config{AutoApprove: true}), askToRun).Content, "allow_once ")
	equal(t, ask(t, scripted(t, acpllm.Config{AllowCommands: []string{"make"}}), askToRun).Content, "allow_once ")

	_, err := scripted(t, acpllm.Config{FailOnRefusal: true}).Generate(t.Context(), acpllm.UserMessages(askToRun))
	_ = failure(t, err, protocol.ErrorKindPermissionRefused, "AllowCommands: []string{")
}

func TestATimeoutEndsTheCall(t *testing.T) {
	_, err := scripted(t, acpllm.Config{Timeout: 300 * time.Millisecond}).Generate(t.Context(), acpllm.UserMessages("@@hang"))
	_ = failure(t, err, protocol.ErrorKindTimedOut)
}

func TestWrongSettingsFailAtOnce(t *testing.T) {
	for words, config := range map[string]acpllm.Config{
		"not both":           {Agent: "demo", Command: acpllm.ClaudeCommand()},
		"takes no arguments": {Command: append(acpllm.CodexCommand(), "--flag")},
		"Env[0]":             {Agent: "demo", Env: []string{"NAME"}},
		"McpServers[0]":      {Agent: "demo", McpServers: []acpllm.McpServer{{Command: "server"}}},
		"contradicts":        {Agent: "demo", AutoApprove: true, Permissions: protocol.PolicyDenyAll},
		"approve-reads":      {Agent: "demo", Permissions: "everything"},
		"timeout":            {Agent: "demo", Timeout: -time.Second},
	} {
		_, err := acpllm.NewChatModel(t.Context(), &config)
		_ = failure(t, err, protocol.ErrorKindInvalidInput, words)
	}
}

func TestALimitOnTheQuotaHoldsAndAFallbackAnswers(t *testing.T) {
	resetsAt := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	account := file(t, "account.json", fmt.Sprintf(`{"label": "A subscription", "pools": [{"poolId": "plan", "state": "available",
		"meters": [{"meterId": "five_hour", "usedPercent": 90, "window": "PT5H", "resetsAt": %q}]}]}`, resetsAt.Format(time.RFC3339)))
	config := acpllm.Config{Command: []string{scriptedAgent, "--account", account}, MaxQuota: "80%", StateDir: t.TempDir()}
	chat := scripted(t, config)

	quota, err := chat.Quota(t.Context())
	check(t, err)
	equal(t, *quota.Windows[0].UsedPercent, 90)
	_, err = chat.Generate(t.Context(), acpllm.UserMessages("hi"))
	equal(t, failure(t, err, protocol.ErrorKindRateLimited).ResetsAt, resetsAt)

	config.Fallback = []string{"demo"}
	details := acpllm.Details(ask(t, scripted(t, config), "hi"))
	equal(t, *details.Agent, "demo")
	equal(t, *details.PassedOver[0].Kind, protocol.ErrorKindRateLimited)
}
