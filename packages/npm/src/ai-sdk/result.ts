// The parts of one step, folded into the result of `doGenerate`.
import type {
  LanguageModelV4Content as Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4ToolCall,
  LanguageModelV4StreamPart as StreamPart,
} from "@ai-sdk/provider";

export function toResult(
  parts: StreamPart[],
  earlierCall: (id: string) => LanguageModelV4ToolCall | undefined,
): Omit<LanguageModelV4GenerateResult, "warnings"> {
  const content: Content[] = [];
  const blocks = new Map<string, { text: string }>();
  const calls = new Map<string, LanguageModelV4ToolCall>();
  const addCall = (call: LanguageModelV4ToolCall | undefined) => {
    if (!call) return;
    const known = calls.get(call.toolCallId);
    if (known) return Object.assign(known, call);
    calls.set(call.toolCallId, call);
    content.push(call);
  };
  let modelId: string | undefined;
  for (const part of parts) {
    switch (part.type) {
      case "text-start":
      case "reasoning-start": {
        const type = part.type === "text-start" ? "text" : "reasoning";
        const { providerMetadata } = part;
        const block = { type, text: "", ...(providerMetadata && { providerMetadata }) } as const;
        blocks.set(part.id, block);
        content.push(block);
        break;
      }
      case "text-delta":
      case "reasoning-delta": {
        const block = blocks.get(part.id);
        if (block) block.text += part.delta;
        break;
      }
      case "tool-call":
        addCall(part);
        break;
      case "tool-result":
        // `generateText` takes no result without its call, even after an approval.
        if (!calls.has(part.toolCallId)) addCall(earlierCall(part.toolCallId));
        content.push(part);
        break;
      case "tool-approval-request":
        content.push(part);
        break;
      case "response-metadata":
        modelId = part.modelId;
        break;
      case "finish": {
        const { finishReason, usage, providerMetadata } = part;
        return {
          content,
          finishReason,
          usage,
          providerMetadata,
          response: { modelId, headers: {} },
        };
      }
    }
  }
  throw new Error("a step must end with a finish part");
}
