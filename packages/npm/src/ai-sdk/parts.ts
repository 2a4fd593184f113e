// A turn's events as the SDK's stream parts.
import type {
  JSONObject,
  LanguageModelV4FinishReason,
  LanguageModelV4Usage,
  LanguageModelV4StreamPart as StreamPart,
} from "@ai-sdk/provider";
import type * as rpc from "../rpc/protocol.ts";
import { PROVIDER, toToolCall, toToolResult } from "./activity.ts";

const FINISH_REASONS: Record<string, LanguageModelV4FinishReason["unified"]> = {
  end_turn: "stop",
  stop_sequence: "stop",
  max_tokens: "length",
  max_turn_requests: "length",
  refusal: "content-filter",
  tool_calls: "tool-calls",
};

/** An activity, and the last part that the SDK has had for it. */
interface Use {
  activity: rpc.Activity;
  name: string;
  stage: "input" | "call" | "result";
}

export class PartWriter {
  readonly #callersTools: Set<string>;
  readonly #onNotice: ((notice: string) => void) | undefined;
  readonly #uses = new Map<string, Use>();
  readonly #callsBeingWritten = new Set<string>();
  /** The turn's so far, and those of them that its response will not have. */
  readonly #notices: string[] = [];
  readonly #ownNotices: string[] = [];
  #parts: StreamPart[] = [];
  #block: { kind: "text" | "reasoning"; id: string } | undefined;
  #blocks = 0;

  constructor(tools: rpc.Tool[], onNotice?: (notice: string) => void) {
    this.#callersTools = new Set(tools.map(({ name }) => name));
    this.#onNotice = onNotice;
  }

  events(events: rpc.Event[]): StreamPart[] {
    for (const event of events) this.#event(event);
    return this.#take();
  }

  /** Gives a notice of this package's own. */
  tell(notice: string) {
    this.#ownNotices.push(notice);
    this.#notice(notice);
  }

  /** Ends the step, while the turn waits. */
  askApproval(approvalId: string, activity: rpc.Activity): StreamPart[] {
    const use = this.#use(activity);
    // The SDK must show what is being approved, which can be more than an earlier call part had.
    this.#call(use, approvalId);
    this.#endBlock();
    this.#parts.push({ type: "tool-approval-request", approvalId, toolCallId: activity.id });
    this.#parts.push({
      type: "finish",
      finishReason: { unified: "tool-calls", raw: undefined },
      usage: toUsage({}),
      providerMetadata: { [PROVIDER]: { notices: [...this.#notices] } },
    });
    return this.#take();
  }

  /** The SDK writes the result of a denied call itself. */
  deny(id: string) {
    const use = this.#uses.get(id);
    if (use) use.stage = "result";
  }

  /** The call part of an activity that an earlier step announced. */
  callOf(id: string) {
    const use = this.#uses.get(id);
    return use && toToolCall(use.activity, use.name);
  }

  finish(response: Partial<rpc.Response>): StreamPart[] {
    this.#endBlock();
    for (const use of this.#uses.values()) if (use.stage === "input") this.#call(use);
    const { finish_reason: raw = "", usage = {}, model } = response;
    if (model) this.#parts.push({ type: "response-metadata", modelId: model });
    this.#parts.push({
      type: "finish",
      finishReason: { unified: FINISH_REASONS[raw] ?? "other", raw },
      usage: toUsage(usage),
      providerMetadata: { [PROVIDER]: toMetadata(response, this.#ownNotices) },
    });
    return this.#take();
  }

  fail(error: unknown): StreamPart[] {
    this.#endBlock();
    const finishReason = { unified: "error", raw: undefined } as const;
    this.#parts.push(
      { type: "error", error },
      { type: "finish", finishReason, usage: toUsage({}) },
    );
    return this.#take();
  }

  #event(event: rpc.Event) {
    switch (event.type) {
      case "text":
      case "reasoning":
        return this.#delta(event.type, event.text);
      case "plan":
        return this.#plan(event.plan);
      case "activity":
        return this.#activity(event.activity);
      case "tool_call_piece":
        return this.#piece(event.piece);
      case "tool_call":
        return this.#toolCall(event.tool_call);
      case "notice":
        return this.#notice(event.text);
      case "waiting":
        return this.#onNotice?.(`waiting until ${event.until} for a limit to reset`);
      case "raw":
        return this.#parts.push({ type: "raw", rawValue: event.update });
    }
  }

  #notice(notice: string) {
    this.#notices.push(notice);
    this.#onNotice?.(notice);
  }

  #delta(kind: "text" | "reasoning", delta: string) {
    if (this.#block?.kind !== kind) {
      this.#endBlock();
      this.#block = { kind, id: `${kind}-${this.#blocks++}` };
      this.#parts.push({ type: `${kind}-start`, id: this.#block.id });
    }
    this.#parts.push({ type: `${kind}-delta`, id: this.#block.id, delta });
  }

  #endBlock() {
    if (this.#block) this.#parts.push({ type: `${this.#block.kind}-end`, id: this.#block.id });
    this.#block = undefined;
  }

  /** A plan is a block of its own, which leaves an open one open. */
  #plan({ entries }: rpc.Plan) {
    const id = `plan-${this.#blocks++}`;
    const steps = entries.map(({ status, content }) => `\n- [${status}] ${content}`);
    const providerMetadata = { [PROVIDER]: { plan: entries.map((entry) => ({ ...entry })) } };
    this.#parts.push(
      { type: "reasoning-start", id, providerMetadata },
      { type: "reasoning-delta", id, delta: `[Plan]${steps.join("")}` },
      { type: "reasoning-end", id },
    );
  }

  #activity(activity: rpc.Activity) {
    const use = this.#use(activity);
    // While it is pending, its input may still be growing.
    if (use.stage === "input" && activity.status !== "pending") this.#call(use);
    if (use.stage === "call" && ["completed", "failed"].includes(activity.status)) {
      use.stage = "result";
      this.#parts.push(toToolResult(activity, use.name));
    }
  }

  #use(activity: rpc.Activity): Use {
    const { id, title } = activity;
    const known = this.#uses.get(id);
    if (known) return Object.assign(known, { activity });
    let name = activity.name ?? activity.kind;
    // The SDK would check the input against the schema of the caller's tool of that name.
    while (this.#callersTools.has(name)) name = `agent_${name}`;
    const use: Use = { activity, name, stage: "input" };
    this.#uses.set(id, use);
    this.#endBlock();
    const marks = { providerExecuted: true, dynamic: true };
    this.#parts.push({ type: "tool-input-start", id, toolName: name, title, ...marks });
    return use;
  }

  #call(use: Use, approvalId?: string) {
    if (use.stage === "input") this.#parts.push({ type: "tool-input-end", id: use.activity.id });
    use.stage = "call";
    this.#parts.push(toToolCall(use.activity, use.name, approvalId));
  }

  #piece({ id, name, arguments: delta }: rpc.ToolCallPiece) {
    if (!this.#callsBeingWritten.has(id)) {
      this.#callsBeingWritten.add(id);
      this.#endBlock();
      this.#parts.push({ type: "tool-input-start", id, toolName: name });
    }
    this.#parts.push({ type: "tool-input-delta", id, delta });
  }

  #toolCall({ id, name, arguments: input }: rpc.ToolCall) {
    this.#endBlock();
    if (this.#callsBeingWritten.delete(id)) this.#parts.push({ type: "tool-input-end", id });
    const call = { toolCallId: id, toolName: name, input: JSON.stringify(input) };
    this.#parts.push({ type: "tool-call", ...call });
  }

  #take(): StreamPart[] {
    const parts = this.#parts;
    this.#parts = [];
    return parts;
  }
}

function toUsage(usage: Partial<rpc.Usage>): LanguageModelV4Usage {
  const [input, output] = [usage.input_tokens ?? undefined, usage.output_tokens ?? undefined];
  const cacheRead = usage.cached_input_tokens ?? undefined;
  const cacheWrite = usage.cache_write_tokens ?? undefined;
  const reasoning = usage.reasoning_tokens ?? undefined;
  const noCache = input && Math.max(0, input - (cacheRead ?? 0) - (cacheWrite ?? 0));
  const text = output && Math.max(0, output - (reasoning ?? 0));
  return {
    inputTokens: { total: input, noCache, cacheRead, cacheWrite },
    outputTokens: { total: output, text, reasoning },
    raw: usage as JSONObject,
  };
}

function toMetadata(response: Partial<rpc.Response>, ownNotices: string[]): JSONObject {
  return {
    agent: response.agent,
    sessionId: response.session_id,
    continuity: response.continuity,
    transcriptReason: response.transcript_reason,
    paidBy: response.paid_by,
    passedOver: response.passed_over?.map((passed) => ({ ...passed })) ?? [],
    notices: [...ownNotices, ...(response.notices ?? [])],
  };
}
