// The agent's use of its own tools as the SDK's provider-executed tool parts, and back.
import type {
  JSONObject,
  JSONValue,
  LanguageModelV4ToolCall,
  LanguageModelV4ToolCallPart,
  LanguageModelV4ToolResult,
  LanguageModelV4ToolResultPart,
} from "@ai-sdk/provider";
import type * as rpc from "../rpc/protocol.ts";

/** The key of our provider metadata and provider options. */
export const PROVIDER = "acp-llm";

export function toToolCall(
  activity: rpc.Activity,
  toolName: string,
  approvalId?: string,
): LanguageModelV4ToolCall {
  return {
    type: "tool-call",
    toolCallId: activity.id,
    toolName,
    input: JSON.stringify(activity.input ?? {}),
    providerExecuted: true,
    dynamic: true,
    providerMetadata: { [PROVIDER]: { ...details(activity), ...(approvalId && { approvalId }) } },
  };
}

export function toToolResult(activity: rpc.Activity, toolName: string): LanguageModelV4ToolResult {
  const texts = activity.content.flatMap((item) => {
    const { type, text } = (item ?? {}) as { type?: string; text?: string };
    return type === "text" ? [text] : [];
  });
  return {
    type: "tool-result",
    toolCallId: activity.id,
    toolName,
    result: (activity.output as JSONValue) ?? texts.join("\n"),
    isError: activity.status === "failed",
    dynamic: true,
    providerMetadata: { [PROVIDER]: details(activity) },
  };
}

/** A provider-executed call of an earlier answer, which may be another provider's. */
export function fromToolCall(call: LanguageModelV4ToolCallPart): rpc.Activity {
  const { approvalId: _, ...details } = call.providerOptions?.[PROVIDER] ?? {};
  return {
    id: call.toolCallId,
    name: call.toolName,
    kind: "other",
    title: call.toolName,
    status: "pending",
    input: call.input,
    output: null,
    locations: [],
    content: [],
    meta: {},
    ...details,
  };
}

export function addResult(activity: rpc.Activity, result: LanguageModelV4ToolResultPart) {
  const { output } = result;
  const hasFailed = output.type.startsWith("error") || output.type === "execution-denied";
  Object.assign(activity, result.providerOptions?.[PROVIDER], {
    status: hasFailed ? "failed" : "completed",
    output: output.type === "execution-denied" ? (output.reason ?? "Denied.") : output.value,
  });
}

function details({ kind, title, status, locations, content, meta }: rpc.Activity): JSONObject {
  return { kind, title, status, locations, content, meta } as unknown as JSONObject;
}
