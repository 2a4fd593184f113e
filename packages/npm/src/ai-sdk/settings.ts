// The provider's settings, and those as the parameters of `client/open`.
import { AcpLlmError } from "../errors.ts";
import type * as rpc from "../rpc/protocol.ts";
import type { PermissionCallback } from "./permissions.ts";
import type { AcpLlmRuntime } from "./runtime.ts";

type Strings = Record<string, string>;

export type AcpLlmMcpServer =
  | { type?: "stdio"; name: string; command: string; args?: string[]; env?: Strings }
  | { type: "http" | "sse"; name: string; url: string; headers?: Strings };

export interface AcpLlmSettings {
  /** An agent, an alias or a key of `agentRegistryOverrides`. The default is the command line's. */
  agent?: string;
  /** More agents, each as a command line or a list of words. */
  agentRegistryOverrides?: Record<string, string | string[]>;
  /** The directory that the agent works in. The default is the current one. */
  cwd?: string;
  /** Runs the agent as a plain model: in an empty directory, without its own tools and prompt. */
  plain?: boolean;

  /** Whether calls add to a stored session. They do by default, unless `plain` is set alone. */
  sessionMode?: "persistent" | "oneshot";
  /** The stored session's name. If it is `undefined`, all share one for each agent and directory. */
  sessionKey?: string;
  /** Takes over a session that the agent stored itself. */
  resumeSessionId?: string;
  /** Where sessions are stored. */
  stateDir?: string;
  sessionOptions?: {
    systemPrompt?: string | { append: string };
    model?: string;
    effort?: string;
    mode?: string;
    /** Limits the agent's own tools to those with these names. */
    allowedTools?: string[];
    /** How many model calls the agent may make for one prompt. */
    maxTurns?: number;
  };
  /** How long a whole call may take. */
  turnTimeoutMs?: number;
  mcpServers?: AcpLlmMcpServer[];

  /** What the agent may do without asking. The default is `approve-reads`. */
  permissionMode?: rpc.Policy;
  /** With `fail`, the first refused permission fails the call. */
  nonInteractivePermissions?: "deny" | "fail";
  /** Decides each request of the agent's. If it throws, the request is refused. */
  onPermissionRequest?: PermissionCallback;
  /** Turns what `permissionMode` would refuse into the SDK's tool approval requests. */
  requestApproval?: boolean;
  /** Commands that the agent may run, each as the words that it begins with. */
  allowCommand?: string[];
  /** MCP tools that the agent may call, each as `SERVER/TOOL` or `SERVER/*`. */
  allowTool?: string[];
  /** Loads the directory's own agent settings, which can run programs. */
  trust?: boolean;
  /** Which agents the kernel confines. */
  sandbox?: "auto" | "always" | "off";
  /** Folders in which a confined agent may write. */
  writable?: string[];

  /** Environment variables for the agent. */
  env?: Strings;
  /** Variables that hold secrets. Their values are kept out of errors and records. */
  credentials?: Strings;
  /** The login method to use if the agent is not logged in. */
  authMethod?: string;
  /** What may pay. */
  billing?: "auto" | "subscription" | "api";
  /** The use of the plan from which no turn starts, such as `"80%"`. */
  maxQuota?: string;
  /** How long a call may wait for a limit to reset. */
  waitMs?: number;
  /** Who answers if the agent cannot, in order. Each is `AGENT`, `AGENT/MODEL` or an alias. */
  fallback?: string[];

  /** Gets remarks that are no part of an answer, such as a refused permission. */
  onNotice?: (notice: string) => void;
  /** Whether a missing agent is installed. It is by default. */
  install?: boolean;
  /** A file for the messages that are exchanged with the agent. */
  record?: string;
  /** A runtime to share with other providers. */
  runtime?: AcpLlmRuntime;
  /** The acp-llm binary to run, in place of the packaged one. */
  binary?: string;
}

/** Chooses another agent or session than that of the provider's settings. */
export interface AcpLlmTarget {
  agent?: string;
  sessionKey?: string;
}

export interface AcpLlmModelOptions extends AcpLlmTarget {
  /** The agent's mode for this model's calls. */
  mode?: string;
}

/** What the library's messages offer as a next step, in this package's words. */
export const HINTS: rpc.Hints = {
  approve_edits: '`permissionMode: "approve-edits"`',
  approve_all: '`permissionMode: "approve-all"`',
  allow_command: "`allowCommand: [{name}]`",
  allow_tool: "`allowTool: [{name}]`",
  max_quota: "`maxQuota`",
  wait: "`waitMs`",
  install: 'run "npx acp-llm install {agent}"',
  login: 'run "npx acp-llm login {agent}"',
};

/** The settings that the package acts on itself. */
const OWN = [
  "sessionMode",
  "sessionKey",
  "resumeSessionId",
  "onNotice",
  "runtime",
  "binary",
] satisfies (keyof AcpLlmSettings)[];

/** The protocol's keys whose settings are not just the same words in camel case. */
const RENAMED: Partial<Strings> = {
  permissions: "permissionMode",
  timeout: "turnTimeoutMs",
  wait: "waitMs",
  system: "systemPrompt",
  "append-system": "systemPrompt",
};

export function toOpen(settings: AcpLlmSettings): rpc.Open {
  const {
    agent,
    agentRegistryOverrides = {},
    cwd,
    plain,
    stateDir,
    sessionOptions = {},
    turnTimeoutMs,
    mcpServers = [],
    permissionMode,
    nonInteractivePermissions,
    onPermissionRequest,
    requestApproval,
    allowCommand,
    allowTool,
    trust,
    sandbox,
    writable,
    env,
    credentials,
    authMethod,
    billing,
    maxQuota,
    waitMs,
    fallback,
    install,
    record,
    ...others
  } = settings;
  const { systemPrompt, model, effort, mode, allowedTools, maxTurns, ...more } = sessionOptions;
  refuseUnknown("setting", others, OWN);
  refuseUnknown("key of sessionOptions", more, []);
  checkChoice("nonInteractivePermissions", nonInteractivePermissions, ["deny", "fail"]);
  const servers = Object.fromEntries(mcpServers.map(({ name, ...server }) => [name, server]));
  if (Object.keys(servers).length < mcpServers.length) {
    throw new AcpLlmError("invalid_input", "give each of `mcpServers` a name of its own");
  }
  return {
    settings: {
      agent,
      cwd,
      plain,
      model,
      effort,
      mode,
      system: typeof systemPrompt === "string" ? systemPrompt : undefined,
      "append-system": typeof systemPrompt === "object" ? systemPrompt.append : undefined,
      "allowed-tools": allowedTools,
      "max-turns": maxTurns,
      timeout: duration("turnTimeoutMs", turnTimeoutMs),
      "mcp-servers": servers,
      permissions: permissionMode,
      "fail-on-refusal": nonInteractivePermissions && nonInteractivePermissions === "fail",
      "allow-command": allowCommand,
      "allow-tool": allowTool,
      trust,
      sandbox,
      writable,
      env,
      credentials,
      "auth-method": authMethod,
      billing,
      "max-quota": maxQuota,
      wait: duration("waitMs", waitMs),
      fallback,
    },
    agents: Object.fromEntries(
      Object.entries(agentRegistryOverrides).map(([name, command]) => [name, { command }]),
    ),
    asks_permission: Boolean(onPermissionRequest || requestApproval),
    state_dir: stateDir,
    install,
    record,
  };
}

/** The stored session that a target's calls add to, if they add to one. */
export function toSession(
  settings: AcpLlmSettings,
  { agent = settings.agent, sessionKey = settings.sessionKey }: AcpLlmTarget,
): rpc.SessionChoice | undefined {
  const { sessionMode, resumeSessionId, plain } = settings;
  checkChoice("sessionMode", sessionMode, ["persistent", "oneshot"]);
  if (sessionMode === "oneshot" && resumeSessionId !== undefined) {
    throw new AcpLlmError("invalid_input", '`resumeSessionId` needs `sessionMode: "persistent"`');
  }
  const isOwn = agent === settings.agent && sessionKey === settings.sessionKey;
  const resume = isOwn ? resumeSessionId : undefined;
  const isWanted = !plain || sessionKey !== undefined || resume !== undefined;
  const isStored = sessionMode ? sessionMode === "persistent" : isWanted;
  return isStored ? { name: sessionKey, resume } : undefined;
}

/** A misspelt setting could be one that was meant to restrict the agent. */
export function refuseUnknown(what: string, given: object, known: string[]) {
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown) throw new AcpLlmError("invalid_input", `there is no ${what} \`${unknown}\``);
}

function checkChoice(name: string, value: string | undefined, choices: string[]) {
  if (value === undefined || choices.includes(value)) return;
  throw new AcpLlmError("invalid_input", `\`${name}\` must be "${choices.join('" or "')}"`);
}

function duration(name: string, milliseconds: number | undefined): string | undefined {
  if (milliseconds === undefined) return undefined;
  const whole = Math.ceil(milliseconds);
  if (Number.isSafeInteger(whole) && whole >= 0) return `${whole}ms`;
  throw new AcpLlmError("invalid_input", `\`${name}\` must be a number of milliseconds`);
}

/** Puts our names of settings in the place of the protocol's, in an error of `client/open`. */
export function withOurNames(error: unknown): never {
  const ours = (_: string, key: string) =>
    `\`${RENAMED[key] ?? key.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())}\``;
  if (error instanceof AcpLlmError) {
    error.message = error.message.replace(/^the parameters are wrong: settings\.([a-z-]+)/, ours);
  }
  throw error;
}
