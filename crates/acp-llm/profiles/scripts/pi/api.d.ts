// As much of Pi's extension API as these scripts use.

export interface Message {
  role: string;
  content: string | { type: string; text?: string }[];
  stopReason?: string;
  errorMessage?: string;
}

export interface ToolCall {
  toolName: string;
  toolCallId: string;
  input: { path?: string; command?: string };
}

export interface Context {
  cwd: string;
  model?: { input: string[] };
  ui: {
    confirm(title: string, message: string): Promise<boolean>;
    notify(text: string, level: "info" | "error"): void;
  };
  abort(): void;
}

export interface Settings {
  images?: { blockImages?: boolean };
}

interface Events {
  agent_settled: { aborted: boolean };
  cache_warming_decision: unknown;
  context: { messages: Message[] };
  message_end: { message: Message };
  session_before_compact: unknown;
  session_compact: unknown;
  tool_call: ToolCall;
}

export interface Pi {
  on<E extends keyof Events>(
    name: E,
    handle: (event: Events[E], context: Context) => unknown,
  ): void;
  getSettings?(): Settings;
}
