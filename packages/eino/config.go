package acpllm

import (
	"time"

	"acp-llm/eino/protocol"
)

// Config holds a model's settings. Every field may be left out.
type Config struct {
	// Agent names an agent that "acp-llm agents" lists, or an alias of the configuration file.
	// Without it or Command, acp-llm's default agent answers.
	Agent string
	// Command is a program that speaks ACP, with its arguments, or what ClaudeCommand,
	// CodexCommand or GeminiCommand returns. Give this or Agent.
	Command []string
	// Binary is the acp-llm program. The default is $ACP_LLM_BINARY, or else the one on PATH.
	Binary string

	// Cwd is the directory that the agent works in. The default is the current directory.
	Cwd string
	// Plain runs the agent as a plain model: in an empty directory, without its own tools and prompt.
	Plain bool
	// Trust loads the directory's own agent settings, which can run programs.
	Trust bool
	// Env holds more variables for the agent, each as NAME=VALUE.
	Env []string
	// Credentials holds variables whose values are kept out of errors.
	Credentials map[string]string
	// AuthMethod is the way to log in if the agent is not logged in.
	AuthMethod string
	// McpServers are servers that the agent connects to.
	McpServers []McpServer
	// McpConfig is a JSON file that lists more of them.
	McpConfig string
	// StateDir is where the sessions of WithSession are kept.
	StateDir string

	// SelectModel is the model, by an id or a name from "acp-llm models".
	SelectModel string
	// Effort is the reasoning effort.
	Effort string
	// Mode is the agent's mode.
	Mode string
	// Options holds the agent's other options, by id.
	Options map[string]string
	// System replaces the agent's own system prompt.
	System string
	// AppendSystem is added after the system prompt.
	AppendSystem string
	// MaxTurns limits the model calls that the agent makes for one prompt.
	MaxTurns int
	// Timeout limits each call.
	Timeout time.Duration

	// Permissions says what the agent may do without asking. By default it may only read.
	Permissions protocol.Policy
	// AutoApprove is short for protocol.PolicyApproveAll.
	AutoApprove bool
	// AllowCommands are commands that the agent may run, each as the words that it begins with.
	AllowCommands []string
	// AllowTools are tools of MCP servers that it may call, each as SERVER/TOOL or SERVER/*.
	AllowTools []string
	// OwnTools, unless it is nil, limits the agent's own tools to those with these names.
	OwnTools []string
	// FailOnRefusal makes the first refused permission fail the call.
	FailOnRefusal bool
	// Sandbox says which agents the kernel confines: "auto", "always" or "off".
	Sandbox string
	// Writable are more folders in which a confined agent may write.
	Writable []string

	// Billing says what may pay: "auto", "subscription" or "api".
	Billing string
	// MaxQuota is the use of the plan from which no turn starts, such as "80%".
	MaxQuota string
	// Wait is how long a call may wait for a limit to reset.
	Wait time.Duration
	// Fallback says who answers if the agent cannot, in order: AGENT, AGENT/MODEL or an alias.
	Fallback []string

	// StreamTextWithTools streams text as it comes even if tools are bound. By default such text
	// waits for the end of its answer, because Eino's ReAct agent runs no call that follows text.
	StreamTextWithTools bool

	// OnPermission decides the agent's requests, ahead of the policy.
	OnPermission PermissionFunc
	// OnSessionUpdate gets each event of a turn as it happens, in Generate as in Stream.
	// Calls that run side by side call it side by side.
	OnSessionUpdate func(protocol.Event)
	// OnSessionInfo is called when a new session has given its first answer.
	OnSessionInfo func(SessionInfo)
}

// McpServer is an MCP server: a Command to start, or a URL to connect to.
type McpServer struct {
	Name    string            `json:"-"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Type is "sse" for a URL that does not speak streamable HTTP.
	Type string `json:"type,omitempty"`
}

// agentPrefix marks a Command that stands for a known agent, which acp-llm finds or installs.
const agentPrefix = "acp-llm-agent:"

// ClaudeCommand is the Command for Claude Code. It is the same as Agent: "claude".
func ClaudeCommand() []string { return []string{agentPrefix + "claude"} }

// CodexCommand is the Command for Codex. It is the same as Agent: "codex".
func CodexCommand() []string { return []string{agentPrefix + "codex"} }

// GeminiCommand is the Command for Gemini CLI. It is the same as Agent: "gemini".
func GeminiCommand() []string { return []string{agentPrefix + "gemini"} }
