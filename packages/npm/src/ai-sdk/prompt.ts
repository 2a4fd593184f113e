// The SDK's prompt as the protocol's messages.
import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  LanguageModelV4ToolResultPart,
} from "@ai-sdk/provider";
import { AcpLlmError } from "../errors.ts";
import type * as rpc from "../rpc/protocol.ts";
import { addResult, fromToolCall } from "./activity.ts";

type SdkPart = Exclude<LanguageModelV4Message["content"], string>[number];

export function toMessages(prompt: LanguageModelV4Prompt): rpc.Message[] {
  const messages: rpc.Message[] = [];
  let activities = new Map<string, rpc.Activity>();
  for (const { role, content } of prompt) {
    if (role === "system") {
      messages.push({ role, parts: [toText(content)] });
      continue;
    }
    // An agent may use the same ids again in its next turn.
    if (role === "user") activities = new Map();
    const parts = content.flatMap((part) => toParts(part, activities));
    const last = messages.at(-1);
    // A tool approval divides one answer of the agent's into several messages of the SDK's.
    if (role === "assistant" && last?.role === role) last.parts.push(...parts);
    else if (role !== "tool") messages.push({ role, parts });
    else if (parts.length > 0) messages.push({ role: "user", parts });
  }
  return messages;
}

function toParts(part: SdkPart, activities: Map<string, rpc.Activity>): rpc.Part[] {
  switch (part.type) {
    case "text":
      return [toText(part.text)];
    case "file":
      return [toFile(part)];
    case "tool-call": {
      const { toolCallId: id, toolName: name, input } = part;
      if (!part.providerExecuted) return [{ tool_call: { id, name, arguments: input ?? {} } }];
      if (activities.has(id)) return [];
      const activity = fromToolCall(part);
      activities.set(id, activity);
      return [{ activity }];
    }
    case "tool-result": {
      const activity = activities.get(part.toolCallId);
      if (!activity) return [{ tool_result: toResult(part) }];
      addResult(activity, part);
      return [];
    }
    // No agent takes these back: they are a model's own notes, or are meant for the SDK.
    case "reasoning":
    case "reasoning-file":
    case "custom":
    case "tool-approval-response":
      return [];
    default:
      throw unsupported(`a part of the type ${(part as SdkPart).type}`);
  }
}

function toResult({ toolCallId, output }: LanguageModelV4ToolResultPart): rpc.ToolResult {
  const result = (content: rpc.Part[], is_error: boolean) => ({
    call_id: toolCallId,
    content,
    is_error,
  });
  switch (output.type) {
    case "text":
    case "error-text":
      return result([toText(output.value)], output.type !== "text");
    case "json":
    case "error-json":
      return result([{ text: JSON.stringify(output.value ?? null) }], output.type !== "json");
    case "execution-denied":
      return result([{ text: `The user denied this call. ${output.reason ?? ""}`.trim() }], true);
    case "content": {
      const parts = output.value.map((item) => {
        if (item.type === "custom") throw unsupported("a custom part in a tool's result");
        return item.type === "text" ? toText(item.text) : toFile(item);
      });
      return result(parts, false);
    }
  }
}

/** Cutting a string can leave half a character, which UTF-8 cannot hold. */
function toText(text: string): rpc.Part {
  return { text: text.toWellFormed() };
}

function toFile({ data, mediaType, filename = "file" }: LanguageModelV4FilePart): rpc.Part {
  // The SDK downloads URLs for a model that supports none.
  if (data.type !== "data" && data.type !== "text") throw unsupported(`a file by ${data.type}`);
  const bytes = data.type === "text" ? Buffer.from(data.text) : data.data;
  const base64 = typeof bytes === "string" ? bytes : Buffer.from(bytes).toString("base64");
  const [kind, format = "*"] = mediaType.split("/");
  if (format === "*" && kind !== "text") {
    throw new AcpLlmError("invalid_input", `give the file a full media type, not "${mediaType}"`);
  }
  const media = { mime_type: format === "*" ? "text/plain" : mediaType, base64 };
  return { file: { name: filename, media } };
}

function unsupported(what: string): AcpLlmError {
  return new AcpLlmError("unsupported", `an agent cannot be sent ${what}; send text or bytes`);
}
