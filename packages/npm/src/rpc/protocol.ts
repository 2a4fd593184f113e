// Generated from packages/rpc.schema.json by scripts/generate.ts. Do not edit.

/**
 * Who a message is from.
 */
export type Role =
  /**
   * Instructions. Those that open a conversation are its system prompt.
   */
  | "system"
  /**
   * The caller. Tool results are parts of a user message.
   */
  | "user"
  /**
   * The agent.
   */
  | "assistant";
/**
 * A piece of a message.
 */
export type Part =
  /**
   * Text.
   */
  | {
      text: string;
      activity?: never;
      audio?: never;
      file?: never;
      image?: never;
      tool_call?: never;
      tool_result?: never;
    }
  /**
   * An image.
   */
  | {
      image: Media;
      activity?: never;
      audio?: never;
      file?: never;
      text?: never;
      tool_call?: never;
      tool_result?: never;
    }
  /**
   * A recording.
   */
  | {
      audio: Media;
      activity?: never;
      file?: never;
      image?: never;
      text?: never;
      tool_call?: never;
      tool_result?: never;
    }
  /**
   * Any other file.
   */
  | {
      file: File;
      activity?: never;
      audio?: never;
      image?: never;
      text?: never;
      tool_call?: never;
      tool_result?: never;
    }
  /**
   * In an earlier answer: the agent's use of a tool of its own.
   */
  | {
      activity: Activity;
      audio?: never;
      file?: never;
      image?: never;
      text?: never;
      tool_call?: never;
      tool_result?: never;
    }
  /**
   * In an earlier answer: a call of one of the caller's tools.
   */
  | {
      tool_call: ToolCall;
      activity?: never;
      audio?: never;
      file?: never;
      image?: never;
      text?: never;
      tool_result?: never;
    }
  /**
   * In a user message: what such a call gave.
   */
  | {
      tool_result: ToolResult;
      activity?: never;
      audio?: never;
      file?: never;
      image?: never;
      text?: never;
      tool_call?: never;
    };
/**
 * What sort of thing a tool of the agent's does, as the agent declares it.
 */
export type ActivityKind = string;
/**
 * How far an activity or an entry of a plan has come.
 */
export type Status = string;
/**
 * Something that an activity has to show.
 */
export type ActivityContent = unknown;
/**
 * Whether the agent must call a tool.
 */
export type ToolChoice =
  /**
   * The agent decides.
   */
  | "auto"
  /**
   * No tool is offered.
   */
  | "none"
  /**
   * It must call at least one.
   */
  | "required"
  /**
   * It must call the one with this name.
   */
  | {
      named: string;
    };
/**
 * The form that an answer must have.
 */
export type Format =
  /**
   * Any text.
   */
  | "text"
  /**
   * Any JSON value.
   */
  | "json"
  /**
   * JSON that is valid by this JSON Schema.
   */
  | {
      schema: unknown;
    };
/**
 * Why an answer ended.
 */
export type FinishReason = string;
/**
 * What went wrong, in a form that a program can act on.
 */
export type ErrorKind =
  /**
   * The agent is unknown, or its program cannot be found, installed or started.
   */
  | "agent_not_found"
  /**
   * The agent has no valid login.
   */
  | "login_needed"
  /**
   * One of the [`Deadlines`](crate::Deadlines) passed.
   */
  | "timed_out"
  /**
   * A rate limit, a plan's limit or one of your own was reached; see [`Error::resets_at`].
   */
  | "rate_limited"
  /**
   * The vendor does not allow its subscription to be used in this way.
   */
  | "use_refused"
  /**
   * The conversation is longer than the model's context.
   */
  | "context_exceeded"
  /**
   * The agent's process ended, or its connection broke.
   */
  | "agent_exited"
  /**
   * The turn ended because a permission was refused.
   */
  | "permission_refused"
  /**
   * The agent cannot do what was asked.
   */
  | "unsupported"
  /**
   * The request, a setting or a file is wrong.
   */
  | "invalid_input"
  /**
   * The agent or its model reported a failure; see [`Error::code`] and [`Error::data`].
   */
  | "agent"
  /**
   * The model's answer broke off, or its provider is overloaded. Asking again may help.
   */
  | "answer_interrupted"
  /**
   * The answer is not the JSON or the tool call that was required.
   */
  | "invalid_output"
  /**
   * The pool's queue is full, or the events of a turn were not read.
   */
  | "overloaded"
  /**
   * A stored session or a temporary file cannot be read or written.
   */
  | "storage"
  /**
   * The pool has been closed.
   */
  | "closed";
/**
 * What paid for a turn.
 */
export type Payer =
  /**
   * A plan, within its limits.
   */
  | "subscription"
  /**
   * A plan that is spent, whose vendor charges for further use.
   */
  | "extra_usage"
  /**
   * An API key, or an account with a cloud provider.
   */
  | "api_key";
/**
 * How the agent came to know a conversation's earlier messages.
 */
export type Continuity =
  /**
   * There were none.
   */
  | "new"
  /**
   * A live session knew them, and was sent only the new messages.
   */
  | "reused"
  /**
   * A live session was told how its last answer had been cut or wrapped, and then went on.
   */
  | "amended"
  /**
   * A live session was forked at the last turn that it shares with them, and was sent the rest.
   */
  | "forked"
  /**
   * The agent reopened a session that it had stored.
   */
  | "resumed"
  /**
   * A fresh session was sent them as a transcript.
   */
  | "transcript";
/**
 * Why no session could go on with a conversation.
 */
export type TranscriptReason =
  /**
   * No live session has seen the first messages.
   */
  | "unknown_history"
  /**
   * A session has seen them, but a later message or answer is not as it was.
   */
  | "history_changed"
  /**
   * The session that has seen them has another system prompt, other tools or other settings.
   */
  | "settings_changed"
  /**
   * Their session was closed, to make room or because it lay unused.
   */
  | "session_closed"
  /**
   * Their session failed, was cancelled, or holds more than the caller has seen.
   */
  | "session_unusable"
  /**
   * The agent could not be handed the tool results as they are.
   */
  | "results_do_not_fit";
/**
 * What a window limits.
 */
export type Coverage =
  /**
   * Every model.
   */
  | "plan"
  /**
   * The models that have this in their names.
   */
  | {
      model: string;
    }
  /**
   * What is spent on extra usage.
   */
  | "extra_usage";
/**
 * How near a window is to its limit.
 */
export type WindowState =
  /**
   * There is room.
   */
  | "ok"
  /**
   * The agent warns of it.
   */
  | "warning"
  /**
   * The limit is reached.
   */
  | "spent";
/**
 * What the agent may do with its own tools.
 */
export type Policy =
  /**
   * Nothing: its tools are off.
   */
  | "deny-all"
  /**
   * Read, list and search inside the working directory, and look at its git history. Nothing is
   * changed.
   */
  | "approve-reads"
  /**
   * The same, and change files there, apart from those that would later run unasked.
   */
  | "approve-edits"
  /**
   * Anything. The project's own agent settings load too.
   */
  | "approve-all";
/**
 * What keeps an agent to its policy.
 */
export type HeldBy =
  /**
   * The settings that its profile gives it.
   */
  | "profile"
  /**
   * The kernel, which confines it.
   */
  | "sandbox"
  /**
   * Nothing: the policy covers only what the agent asks about.
   */
  | "nothing"
  /**
   * The policy allows everything, so there is nothing to hold.
   */
  | "not-needed";
/**
 * The id of a request.
 */
export type Id = number | string;
/**
 * A permission callback's answer.
 */
export type Decision =
  /**
   * Allow this use.
   */
  | "allow_once"
  /**
   * Allow it, and every use of its kind until the turn ends.
   */
  | "allow_always"
  /**
   * Refuse this use.
   */
  | "reject_once"
  /**
   * Refuse it, and every use of its kind until the turn ends.
   */
  | "reject_always"
  /**
   * Cancel the turn.
   */
  | "cancel";
/**
 * Something that happened in a turn.
 *
 * As JSON it has a `type` and one more key: `{"type": "text", "text": "Hello"}`.
 */
export type Event =
  | {
      type: "text";
      text: string;
    }
  | {
      type: "reasoning";
      text: string;
    }
  | {
      type: "plan";
      plan: Plan;
    }
  | {
      type: "activity";
      activity: Activity;
    }
  | {
      type: "tool_call_piece";
      piece: ToolCallPiece;
    }
  | {
      type: "tool_call";
      tool_call: ToolCall;
    }
  | {
      type: "usage";
      usage: Usage;
    }
  | {
      type: "notice";
      text: string;
    }
  | {
      type: "waiting";
      until: string;
    }
  | {
      type: "raw";
      update: unknown;
    }
  | {
      type: "finished";
      response: Response;
    };

/**
 * The methods of acp-llm rpc, and those that it calls on its host. One without a result is a notification.
 */
export interface Protocol {
  protocol: 1;
  methods: {
    initialize: {
      params: Initialize;
      result: Initialized;
    };
    "client/open": {
      params: Open;
      result: Opened;
    };
    "client/close": {
      params: OfClient;
      result: null;
    };
    generate: {
      params: Turn;
      result: Response;
    };
    stream: {
      params: Turn;
      result: Response;
    };
    prepare: {
      params: OfTarget;
      result: null;
    };
    info: {
      params: OfTarget;
      result: Info;
    };
    set_option: {
      params: SetOption;
      result: null;
    };
    quota: {
      params: OfClient;
      result: Quota;
    };
    doctor: {
      params: OfClient;
      result: Report;
    };
    install: {
      params: OfClient;
      result: null;
    };
    "session/history": {
      params: OfSession;
      result: Message[];
    };
    "session/remove": {
      params: OfSession;
      result: Removal;
    };
    "sessions/list": {
      params: OfClient;
      result: string[];
    };
    agents: {
      params: {
        [k: string]: unknown;
      };
      result: KnownAgent[];
    };
    ack: {
      params: Ack;
    };
    cancel: {
      params: Cancel;
    };
  };
  host_methods: {
    permission: {
      params: Permission;
      result: PermissionReply;
    };
    events: {
      params: Events;
    };
    cancel: {
      params: Cancel;
    };
  };
  error: Fault;
}
/**
 * The parameters of `initialize`.
 */
export interface Initialize {
  /**
   * The version of the protocol that the host speaks.
   */
  protocol: number;
  hints?: Hints;
}
/**
 * What messages name as a next step. `{name}` and `{agent}` are filled in.
 */
export interface Hints {
  /**
   * @default "`trust: true`"
   */
  trust?: string;
  /**
   * @default "`plain: true`"
   */
  plain?: string;
  /**
   * @default "`cwd`"
   */
  cwd?: string;
  /**
   * @default "`permissions: \"approve-edits\"`"
   */
  approve_edits?: string;
  /**
   * @default "`allow-command: [{name}]`"
   */
  allow_command?: string;
  /**
   * @default "`allow-tool: [{name}]`"
   */
  allow_tool?: string;
  /**
   * @default "`permissions: \"approve-all\"`"
   */
  approve_all?: string;
  /**
   * @default "`writable`"
   */
  writable?: string;
  /**
   * @default "`sandbox: \"off\"`"
   */
  sandbox_off?: string;
  /**
   * @default "`billing: \"api\"`"
   */
  billing_api?: string;
  /**
   * @default "`billing: \"subscription\"`"
   */
  billing_subscription?: string;
  /**
   * @default "`max-quota`"
   */
  max_quota?: string;
  /**
   * @default "`wait`"
   */
  wait?: string;
  /**
   * @default "`fallback`"
   */
  fallback?: string;
  /**
   * @default "run \"acp-llm install {agent}\""
   */
  install?: string;
  /**
   * @default "run \"acp-llm login {agent}\""
   */
  login?: string;
}
/**
 * The result of `initialize`.
 */
export interface Initialized {
  protocol: number;
  /**
   * The version of acp-llm.
   */
  version: string;
}
/**
 * The parameters of `client/open`.
 */
export interface Open {
  settings?: Preset;
  /**
   * More profiles, by the agent's name.
   */
  agents?: {
    [k: string]: {
      [k: string]: unknown;
    };
  };
  /**
   * Whether the host answers `permission` requests.
   *
   * @default false
   */
  asks_permission?: boolean;
  /**
   * A client whose agents and sessions this one shares.
   *
   * @default null
   */
  shares_pool_with?: number | null;
  /**
   * Where named sessions are kept.
   *
   * @default null
   */
  state_dir?: string | null;
  /**
   * Where agents are installed.
   *
   * @default null
   */
  cache_dir?: string | null;
  /**
   * A file for the messages that are exchanged with the agent.
   *
   * @default null
   */
  record?: string | null;
  /**
   * Whether a missing agent is installed. The default is true.
   *
   * @default null
   */
  install?: boolean | null;
}
/**
 * A client's settings as data: the form that flags, aliases and the file's defaults share.
 * Each field is the [`ClientBuilder`](crate::ClientBuilder) method of the same name.
 */
export interface Preset {
  /**
   * The name of the agent to run. In `[defaults]` it can also name an alias. The default is the
   * first agent that is installed.
   *
   * @default null
   */
  agent?: string | null;
  /**
   * A program that speaks ACP, with its arguments, as one line. Give this or `agent`.
   *
   * @default null
   */
  command?: string | null;
  /**
   * The model, by an id or a name from `acp-llm models`. The default is the agent's own.
   *
   * @default null
   */
  model?: string | null;
  /**
   * The reasoning effort, by an id or a name from `acp-llm models`. The default is the agent's
   * own.
   *
   * @default null
   */
  effort?: string | null;
  /**
   * The agent's mode, by an id or a name from `acp-llm models`. The default is the agent's own.
   *
   * @default null
   */
  mode?: string | null;
  /**
   * The agent's other options, by id. The values are strings.
   *
   * @default {}
   */
  options?: {
    [k: string]: string;
  };
  /**
   * A system prompt that replaces the agent's own.
   *
   * @default null
   */
  system?: string | null;
  /**
   * Text to add after the system prompt.
   *
   * @default null
   */
  "append-system"?: string | null;
  /**
   * The directory that the agent works in. The default is the current directory.
   *
   * @default null
   */
  cwd?: string | null;
  /**
   * Whether to run the agent as a plain model: in an empty directory, without its own tools and
   * prompt. It is off unless you set it, and `--cwd` overrides it.
   *
   * @default null
   */
  plain?: boolean | null;
  /**
   * Whether to load the directory's own agent settings, which can run programs. It is off unless
   * you set it.
   *
   * @default null
   */
  trust?: boolean | null;
  /**
   * What the agent may do without asking: `deny-all`, `approve-reads`, `approve-edits` or
   * `approve-all`. The default is `approve-reads`.
   *
   * @default null
   */
  permissions?: string | null;
  /**
   * Commands that the agent may run, each as the words that it begins with, such as
   * `["cargo test"]`.
   *
   * @default []
   */
  "allow-command"?: string[];
  /**
   * Tools of MCP servers that the agent may call, each as `SERVER/TOOL` or `SERVER/*`.
   *
   * @default []
   */
  "allow-tool"?: string[];
  /**
   * Which agents the kernel confines: `auto` for those whose profile does not hold the policy,
   * `always` or `off`. The default is `auto`.
   *
   * @default null
   */
  sandbox?: string | null;
  /**
   * Folders in which a confined agent may read and write, beside its own state.
   *
   * @default []
   */
  writable?: string[];
  /**
   * Whether the first refused permission fails the turn. It is off unless you set it.
   *
   * @default null
   */
  "fail-on-refusal"?: boolean | null;
  /**
   * Environment variables for the agent.
   *
   * @default {}
   */
  env?: {
    [k: string]: string;
  };
  /**
   * Environment variables that hold secrets. Their values are kept out of errors and records.
   *
   * @default {}
   */
  credentials?: {
    [k: string]: string;
  };
  /**
   * The login method to use if the agent is not logged in, by its id from
   * `acp-llm login --list`.
   *
   * @default null
   */
  "auth-method"?: string | null;
  /**
   * MCP servers for the agent to connect to, by name.
   *
   * @default {}
   */
  "mcp-servers"?: {
    [k: string]: unknown;
  };
  /**
   * A JSON file that lists more MCP servers.
   *
   * @default null
   */
  "mcp-config"?: string | null;
  /**
   * Limits the agent's own tools to those with these names. By default it has all of them.
   *
   * @default null
   */
  "allowed-tools"?: string[] | null;
  /**
   * How many model calls the agent may make for one prompt. The default is the agent's own
   * limit.
   *
   * @default null
   */
  "max-turns"?: number | null;
  /**
   * How long a whole call may take, such as `"90s"` or `"10m"`. It sets the `turn` deadline.
   *
   * @default null
   */
  timeout?: string | null;
  /**
   * What may pay: `auto`, `subscription` or `api`. The default is `auto`.
   *
   * @default null
   */
  billing?: string | null;
  /**
   * The use of the plan from which no turn starts, such as `"80%"`. By default there is no
   * limit but the plan's own.
   *
   * @default null
   */
  "max-quota"?: string | null;
  /**
   * Whether a turn may start once the agent reports paid extra usage. It may by default, except
   * in `acp-llm batch`, and never with the billing `subscription`.
   *
   * @default null
   */
  "allow-extra-usage"?: boolean | null;
  /**
   * How long a call may wait for a limit to reset, such as `"5h"`. By default, or with 0, it
   * fails at once.
   *
   * @default null
   */
  wait?: string | null;
  /**
   * Who answers if the agent cannot, in order. Each is `AGENT`, `AGENT/MODEL` or an alias. By
   * default there is none.
   *
   * @default null
   */
  fallback?: string[] | null;
}
/**
 * The result of `client/open`.
 */
export interface Opened {
  client: number;
  agent: string;
  notices: string[];
}
/**
 * The parameters of a method that needs only a client.
 */
export interface OfClient {
  client: number;
}
/**
 * The parameters of `generate` and `stream`.
 */
export interface Turn {
  client: number;
  session?: SessionChoice | null;
  request: Request;
  /**
   * How many `events` notifications may be sent without an `ack`. The default is any number.
   */
  window?: number | null;
  /**
   * Whether events wait for a notice or the reply, for a host that needs only their order.
   *
   * @default false
   */
  gather?: boolean;
}
/**
 * A named session.
 */
export interface SessionChoice {
  /**
   * Without it, the name is `resume`, or else that of the agent's and directory's default session.
   *
   * @default null
   */
  name?: string | null;
  /**
   * The id of a session that the agent stored itself.
   *
   * @default null
   */
  resume?: string | null;
}
/**
 * What to ask. A string, a message or a list of messages converts into one.
 *
 * ```
 * # use acp_llm::{Message, Request};
 * let request = Request::from([Message::system("Be brief."), Message::user("Why is the sky blue?")])
 *     .model("sonnet")
 *     .effort("low");
 * assert_eq!(request.get_model(), Some("sonnet"));
 * ```
 *
 * As JSON it has a key for each `get_` method. Any of them may be left out.
 */
export interface Request {
  /**
   * @default []
   */
  messages?: Message[];
  /**
   * @default false
   */
  whole_history?: boolean;
  /**
   * @default []
   */
  tools?: Tool[];
  tool_choice?: ToolChoice;
  format?: Format;
  /**
   * @default false
   */
  whole_json?: boolean;
  /**
   * @default false
   */
  whole_text?: boolean;
  /**
   * @default false
   */
  discard_text?: boolean;
  /**
   * @default false
   */
  final_message?: boolean;
  /**
   * @default false
   */
  stream_arguments?: boolean;
  /**
   * @default []
   */
  stop?: string[];
  /**
   * @default null
   */
  max_tokens?: number | null;
  /**
   * @default null
   */
  model?: string | null;
  /**
   * @default null
   */
  effort?: string | null;
  /**
   * @default null
   */
  mode?: string | null;
  /**
   * @default {}
   */
  options?: {
    [k: string]: string;
  };
  /**
   * @default null
   */
  timeout?: string | null;
  /**
   * The message is this slash command, and is sent as one.
   *
   * @default null
   */
  command?: string | null;
}
/**
 * One message of a conversation.
 *
 * ```
 * # use acp_llm::{Message, Part};
 * # let png = [0u8; 4];
 * let message = Message::user("What is this?").with(Part::image("image/png", png));
 * ```
 */
export interface Message {
  role: Role;
  /**
   * What it holds, in order.
   */
  parts: Part[];
  /**
   * Whether this is an answer that was cancelled before its end.
   */
  cancelled?: boolean;
}
/**
 * Bytes with their media type. They are kept in base64, which both ACP and model APIs use.
 */
export interface Media {
  /**
   * Such as `image/png`.
   */
  mime_type: string;
  /**
   * The bytes, in standard base64.
   */
  base64: string;
}
/**
 * A file that is neither an image nor a recording.
 */
export interface File {
  /**
   * Its name, as the agent is told it.
   */
  name: string;
  media: Media;
  /**
   * Where it lies, for an agent that cannot be sent its content but can read it.
   */
  path?: string | null;
}
/**
 * The agent's use of one of its own tools, with all updates so far merged.
 * It is a report: the caller has nothing to run. It displays as one line.
 */
export interface Activity {
  /**
   * The agent's id for it.
   *
   * @default ""
   */
  id: string;
  /**
   * The tool's name, where the agent gives it.
   */
  name?: string | null;
  kind: ActivityKind;
  /**
   * The agent's description of it.
   *
   * @default ""
   */
  title: string;
  status: Status;
  /**
   * The tool's input; `{}` if the agent gives none.
   *
   * @default {}
   */
  input: unknown;
  /**
   * The tool's output; `null` if the agent gives none.
   *
   * @default null
   */
  output: unknown;
  /**
   * The files that it touches.
   *
   * @default []
   */
  locations: Location[];
  /**
   * What it has to show.
   *
   * @default []
   */
  content: ActivityContent[];
  /**
   * The agent's `_meta`.
   *
   * @default {}
   */
  meta: {
    [k: string]: unknown;
  };
}
/**
 * A place in a file.
 */
export interface Location {
  /**
   * The file.
   */
  path: string;
  /**
   * The line, if known.
   */
  line?: number | null;
}
/**
 * The agent asks the caller to run a tool.
 */
export interface ToolCall {
  /**
   * Pairs the call with its result.
   */
  id: string;
  /**
   * The tool's name.
   */
  name: string;
  /**
   * The arguments, as the model gave them.
   */
  arguments: unknown;
}
/**
 * What a tool call gave.
 */
export interface ToolResult {
  /**
   * The id of the call.
   */
  call_id: string;
  /**
   * Text, images, recordings and files.
   */
  content: Part[];
  /**
   * Whether the tool failed.
   *
   * @default false
   */
  is_error: boolean;
}
/**
 * A tool of the caller's that the agent may ask for. The caller runs it.
 */
export interface Tool {
  /**
   * Up to 128 letters, digits, `_`, `-` and `.`.
   */
  name: string;
  /**
   * What it does, for the model.
   *
   * @default ""
   */
  description?: string;
  /**
   * The JSON Schema of its arguments, which are an object.
   *
   * @default null
   */
  parameters?: unknown;
}
/**
 * The whole of an answer.
 */
export interface Response {
  /**
   * The answer. Separate messages of the agent's have a blank line between them.
   *
   * @default ""
   */
  text: string;
  /**
   * The agent's reasoning, where it shows any.
   *
   * @default ""
   */
  reasoning: string;
  /**
   * The last state of the agent's plan.
   *
   * @default null
   */
  plan: Plan | null;
  /**
   * The agent's uses of its own tools: each once, in the order in which they began.
   *
   * @default []
   */
  activity: Activity[];
  /**
   * The caller's tools that the agent is waiting for.
   *
   * @default []
   */
  tool_calls: ToolCall[];
  /**
   * Remarks that are no part of the answer.
   *
   * @default []
   */
  notices: string[];
  usage: Usage;
  finish_reason: FinishReason;
  /**
   * The request's stop sequence that ended it.
   */
  stop_sequence?: string | null;
  /**
   * The agent that answered.
   *
   * @default null
   */
  agent: string | null;
  /**
   * The agents that would have answered before it, and why they did not.
   */
  passed_over?: PassedOver[];
  /**
   * What paid for the turn, where the agent tells.
   *
   * @default null
   */
  paid_by: Payer | null;
  /**
   * The model, as the agent confirmed it.
   *
   * @default null
   */
  model: string | null;
  /**
   * The agent's id for the session that answered.
   *
   * @default null
   */
  session_id: string | null;
  continuity: Continuity;
  /**
   * Why that took a transcript, if it did.
   */
  transcript_reason?: TranscriptReason | null;
}
/**
 * What the agent means to do. It displays as `[Plan]` and a line for each entry.
 */
export interface Plan {
  /**
   * The steps, in order.
   */
  entries: PlanEntry[];
}
/**
 * One step of a plan.
 */
export interface PlanEntry {
  /**
   * What is to be done.
   */
  content: string;
  status: Status;
  /**
   * `high`, `medium` or `low`, where the agent says.
   */
  priority: string | null;
}
/**
 * What one turn used. A figure that the agent does not report is `None`, never zero.
 */
export interface Usage {
  /**
   * All input tokens, those read from and written to a cache among them.
   */
  input_tokens: number | null;
  /**
   * The input tokens that were read from a cache.
   */
  cached_input_tokens: number | null;
  /**
   * The input tokens that were written to a cache.
   */
  cache_write_tokens: number | null;
  /**
   * All output tokens, reasoning among them.
   */
  output_tokens: number | null;
  /**
   * The output tokens that were reasoning.
   */
  reasoning_tokens: number | null;
  /**
   * The tokens now in the session's context.
   */
  context_used: number | null;
  /**
   * The tokens that the context can hold.
   */
  context_size: number | null;
  /**
   * What the turn cost, by the agent's account.
   */
  cost: Cost | null;
  /**
   * The token counts are those of one call of the model. Otherwise they may be a sum.
   */
  is_one_call?: boolean;
}
/**
 * An amount of money.
 */
export interface Cost {
  /**
   * How much.
   */
  amount: number;
  /**
   * An ISO 4217 code, such as `USD`.
   */
  currency: string;
}
/**
 * An agent in whose place a fallback was asked.
 */
export interface PassedOver {
  /**
   * Its name, or that of a fallback as it was given.
   */
  agent: string;
  /**
   * The kind of its error. None if the conversation had moved in an earlier turn.
   */
  kind: ErrorKind | null;
  /**
   * The reason, in words.
   */
  message: string;
}
/**
 * The parameters of `prepare` and `info`.
 */
export interface OfTarget {
  client: number;
  session?: SessionChoice | null;
}
/**
 * The result of `info`.
 */
export interface Info {
  /**
   * The option that chooses the model, if there is one.
   */
  models: SessionOption | null;
  /**
   * The agent's name for itself.
   */
  name: string | null;
  /**
   * Its version.
   */
  version: string | null;
  capabilities: Capabilities;
  /**
   * The ways to log in that it offers.
   */
  auth_methods: AuthMethod[];
  /**
   * What can be set, model, effort and mode among them.
   */
  options: SessionOption[];
  /**
   * Its slash commands.
   */
  commands: SlashCommand[];
}
/**
 * A setting of a session.
 */
export interface SessionOption {
  /**
   * What [`ClientBuilder::option`](crate::ClientBuilder::option) takes.
   */
  id: string;
  /**
   * Its name for people.
   */
  name: string;
  /**
   * ACP's category, such as `model`, `mode` or `thought_level`.
   */
  category: string | null;
  /**
   * The id of the present value.
   */
  current: string;
  /**
   * The values that it takes.
   */
  choices: Choice[];
}
/**
 * A value of an option.
 */
export interface Choice {
  /**
   * What to ask for.
   */
  id: string;
  /**
   * Its name for people, which can be asked for too.
   */
  name: string;
  /**
   * More about it.
   */
  description: string | null;
}
/**
 * What an agent advertises.
 */
export interface Capabilities {
  /**
   * It takes images.
   */
  images: boolean;
  /**
   * It takes recordings.
   */
  audio: boolean;
  /**
   * It takes files with their content.
   */
  embedded_files: boolean;
  /**
   * It connects to MCP servers over HTTP, and so can call the caller's tools.
   */
  mcp_http: boolean;
  /**
   * It connects to MCP servers over SSE.
   */
  mcp_sse: boolean;
  /**
   * It reopens a stored session and replays it.
   */
  load_session: boolean;
  /**
   * It reopens a stored session without replaying it.
   */
  resume_session: boolean;
  /**
   * It frees a session when told to.
   */
  close_session: boolean;
  /**
   * It lists the sessions that it has stored.
   */
  list_sessions: boolean;
  /**
   * It removes a stored session when told to.
   */
  delete_session: boolean;
  /**
   * It adds a session's system prompt to its own.
   */
  append_system_prompt: boolean;
  /**
   * It can also use that prompt instead of its own.
   */
  replace_system_prompt: boolean;
  /**
   * It reports its plan's quota.
   */
  quota: boolean;
  /**
   * It reports which account it uses.
   */
  auth_status: boolean;
}
/**
 * A way to log in.
 */
export interface AuthMethod {
  /**
   * What [`ClientBuilder::auth_method`](crate::ClientBuilder::auth_method) takes.
   */
  id: string;
  /**
   * Its name for people.
   */
  name: string;
  /**
   * More about it.
   */
  description: string | null;
}
/**
 * A command that [`Request::command`](crate::Request::command) can run.
 */
export interface SlashCommand {
  /**
   * Its name, without the slash.
   */
  name: string;
  /**
   * What it does.
   */
  description: string | null;
  /**
   * What it takes as arguments.
   */
  hint: string | null;
}
/**
 * The parameters of `set_option`.
 */
export interface SetOption {
  client: number;
  session?: SessionChoice | null;
  id: string;
  value: string;
}
/**
 * How much of a plan is used, as far as its agent has told. What it has not told is `None`.
 */
export interface Quota {
  /**
   * The agent's name.
   *
   * @default ""
   */
  agent: string;
  /**
   * The limits that have not reset since they were read. Without any, the quota is unknown.
   *
   * @default []
   */
  windows: QuotaWindow[];
  /**
   * Whether the vendor would go on past a spent plan, and charge for that.
   *
   * @default null
   */
  has_extra_usage: boolean | null;
}
/**
 * One limit of a plan, such as that on five hours.
 */
export interface QuotaWindow {
  /**
   * The agent's id for the group of limits that it is in.
   */
  pool: string;
  /**
   * The agent's id for it within that group.
   */
  id: string;
  /**
   * Its name for people.
   */
  label: string;
  covers: Coverage;
  /**
   * How much of it is used, from 0 to 100.
   */
  used_percent: number | null;
  /**
   * What the agent makes of that.
   */
  state: WindowState | null;
  /**
   * When it begins anew.
   *
   * @default null
   */
  resets_at: string | null;
  /**
   * When the agent told this.
   */
  read_at: string;
}
/**
 * What [`Client::doctor`] found.
 */
export interface Report {
  /**
   * The agent's name.
   */
  agent: string;
  /**
   * Its program, if it was found.
   */
  program: string | null;
  /**
   * The version that its profile has been run against, if any.
   */
  verified: string | null;
  /**
   * Its profile's name for people. For a command, this is the agent that it was recognised as.
   */
  title: string | null;
  policy: Policy;
  held_by: HeldBy;
  /**
   * What the sandbox lets it write, apart from a temporary directory.
   */
  writable: string[];
  /**
   * What it says of itself, if it started.
   */
  info: AgentInfo | null;
  /**
   * Whether it is logged in. None if it does not say before it is prompted.
   */
  logged_in: boolean | null;
  /**
   * The account that it says it uses.
   */
  account: string | null;
  /**
   * How long it took to start, in milliseconds.
   */
  start_ms: number | null;
  /**
   * How long a session took to open, in milliseconds.
   */
  open_ms: number | null;
  /**
   * What may surprise, each with its next step.
   */
  warnings: string[];
  /**
   * What makes the agent unusable, with its next step.
   */
  problem: Error | null;
}
/**
 * What a running agent says of itself and of a session.
 */
export interface AgentInfo {
  /**
   * The agent's name for itself.
   */
  name: string | null;
  /**
   * Its version.
   */
  version: string | null;
  capabilities: Capabilities;
  /**
   * The ways to log in that it offers.
   */
  auth_methods: AuthMethod[];
  /**
   * What can be set, model, effort and mode among them.
   */
  options: SessionOption[];
  /**
   * Its slash commands.
   */
  commands: SlashCommand[];
}
/**
 * A failure. Its message names the cause and, where there is one, the next step.
 *
 * It serializes as `kind`, `message`, `code`, `data`, `stderr` and `may_have_acted`, and where it
 * has them, `resets_at`, `partial` and the messages of its `sources`.
 */
export interface Error {
  kind: ErrorKind;
  message: string;
  code: number | null;
  data: unknown;
  resets_at?: string | null;
  partial?: Response | null;
  sources?: string[] | null;
  stderr: string;
  may_have_acted: boolean;
}
/**
 * The parameters of `session/history` and `session/remove`.
 */
export interface OfSession {
  client: number;
  session: SessionChoice;
}
/**
 * What [`Session::remove`](crate::Session::remove) did.
 */
export interface Removal {
  /**
   * Whether there was such a session.
   */
  existed: boolean;
  /**
   * Says of each copy that stays in an agent's own history why it does.
   */
  notices: string[];
}
/**
 * An agent that has a profile, and whether this machine has its program.
 */
export interface KnownAgent {
  /**
   * The name that chooses it.
   */
  name: string;
  /**
   * Its name for people.
   */
  title: string | null;
  /**
   * Whether it is on PATH or in the cache.
   */
  installed: boolean;
  /**
   * Whether acp-llm can install it, as it does on first use.
   */
  installable: boolean;
  /**
   * Whether the agent's own command is on PATH, and only its ACP adapter is yet to be fetched.
   */
  needs_adapter: boolean;
  /**
   * Its program, if it is installed.
   */
  program: string | null;
  /**
   * The installed version, where its npm package says.
   */
  version: string | null;
  /**
   * The version that its profile has been run against, if any.
   */
  verified: string | null;
}
/**
 * The parameters of the notification `ack`.
 */
export interface Ack {
  id: Id;
  /**
   * How many more `events` notifications the host has taken.
   */
  count: number;
}
/**
 * The parameters of the notification `cancel`, in either direction.
 */
export interface Cancel {
  id: Id;
}
/**
 * The parameters of the request `permission`.
 */
export interface Permission {
  turn: Id;
  /**
   * The agent's id of the session.
   */
  session_id: string;
  /**
   * The named session that the turn adds to, if it adds to one.
   */
  session_name: string | null;
  activity: Activity;
  /**
   * What a decision of null would come to.
   */
  approved_by_policy: boolean;
  /**
   * The user's own rule that guards it, if one does.
   */
  guard: string | null;
  /**
   * The parameters of the agent's ACP request.
   */
  raw: unknown;
}
/**
 * The result of `permission`.
 */
export interface PermissionReply {
  /**
   * Null leaves it to the policy.
   */
  decision?: Decision | null;
}
/**
 * The parameters of the notification `events`.
 */
export interface Events {
  id: Id;
  events: Event[];
}
/**
 * A piece of a call's arguments, while the model writes them.
 */
export interface ToolCallPiece {
  /**
   * The id that the whole call will have.
   */
  id: string;
  /**
   * The tool's name.
   */
  name: string;
  /**
   * The pieces of one call, joined, are the JSON of its arguments.
   */
  arguments: string;
}
/**
 * The `error` of a reply.
 */
export interface Fault {
  code: number;
  message: string;
  data: Error;
}

export const PROTOCOL = 1;
