package acpllm

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"time"

	"acp-llm/eino/protocol"
)

// hints make acp-llm's messages name the fields of Config.
var hints = protocol.Hints{
	Trust:               "`Trust: true`",
	Plain:               "`Plain: true`",
	Cwd:                 "`Cwd`",
	ApproveEdits:        "`Permissions: \"approve-edits\"`",
	AllowCommand:        "`AllowCommands: []string{{name}}`",
	AllowTool:           "`AllowTools: []string{{name}}`",
	ApproveAll:          "`AutoApprove: true`",
	Writable:            "`Writable`",
	SandboxOff:          "`Sandbox: \"off\"`",
	BillingAPI:          "`Billing: \"api\"`",
	BillingSubscription: "`Billing: \"subscription\"`",
	MaxQuota:            "`MaxQuota`",
	Wait:                "`Wait`",
	Fallback:            "`Fallback`",
}

func (c *Config) toOpen() (*protocol.Open, error) {
	settings := &protocol.Preset{
		Agent:         optional(c.Agent),
		Cwd:           optional(c.Cwd),
		Plain:         optional(c.Plain),
		Trust:         optional(c.Trust),
		Credentials:   c.Credentials,
		AuthMethod:    optional(c.AuthMethod),
		McpConfig:     optional(c.McpConfig),
		Model:         optional(c.SelectModel),
		Effort:        optional(c.Effort),
		Mode:          optional(c.Mode),
		Options:       c.Options,
		System:        optional(c.System),
		AppendSystem:  optional(c.AppendSystem),
		MaxTurns:      optional(c.MaxTurns),
		Timeout:       duration(c.Timeout),
		Permissions:   optional(string(c.Permissions)),
		AllowCommand:  c.AllowCommands,
		AllowTool:     c.AllowTools,
		AllowedTools:  c.OwnTools,
		FailOnRefusal: optional(c.FailOnRefusal),
		Sandbox:       optional(c.Sandbox),
		Writable:      c.Writable,
		Billing:       optional(c.Billing),
		MaxQuota:      optional(c.MaxQuota),
		Wait:          duration(c.Wait),
		Fallback:      c.Fallback,
	}
	if c.AutoApprove {
		if c.Permissions != "" && c.Permissions != protocol.PolicyApproveAll {
			return nil, invalid("AutoApprove contradicts Permissions %q; give one of them", c.Permissions)
		}
		settings.Permissions = optional(string(protocol.PolicyApproveAll))
	}
	if len(c.Command) > 0 {
		name, isKnown := strings.CutPrefix(c.Command[0], agentPrefix)
		switch {
		case c.Agent != "":
			return nil, invalid("give Agent or Command, not both")
		case isKnown && len(c.Command) > 1:
			return nil, invalid("the Command for %s takes no arguments; use fields such as SelectModel, or name the program", name)
		case isKnown:
			settings.Agent = &name
		default:
			settings.Command = optional(commandLine(c.Command))
		}
	}

	var err error
	if settings.Env, err = variables(c.Env); err != nil {
		return nil, err
	}
	if settings.McpServers, err = serversByName(c.McpServers); err != nil {
		return nil, err
	}
	return &protocol.Open{Settings: settings, AsksPermission: c.OnPermission != nil, StateDir: optional(c.StateDir)}, nil
}

// commandLine quotes words as acp-llm splits them. On Windows a backslash escapes nothing.
func commandLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if runtime.GOOS != "windows" {
			word = strings.ReplaceAll(word, `\`, `\\`)
		}
		quoted[i] = `"` + strings.ReplaceAll(word, `"`, `"'"'"`) + `"`
	}
	return strings.Join(quoted, " ")
}

func variables(entries []string) (map[string]string, error) {
	byName := map[string]string{}
	for i, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			// The entry may be a secret, so it is not shown.
			return nil, invalid("Env[%d] is not NAME=VALUE", i)
		}
		byName[name] = value
	}
	return byName, nil
}

func serversByName(servers []McpServer) (json.RawMessage, error) {
	byName := map[string]McpServer{}
	for i, server := range servers {
		if _, isTaken := byName[server.Name]; isTaken || server.Name == "" {
			return nil, invalid("McpServers[%d] needs a Name of its own", i)
		}
		byName[server.Name] = server
	}
	return json.Marshal(byName)
}

func duration(length time.Duration) *string {
	if length == 0 {
		return nil
	}
	return optional(fmt.Sprintf("%dns", length.Nanoseconds()))
}

// optional leaves out the zero value.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}
