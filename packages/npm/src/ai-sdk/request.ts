// The options of one call of the SDK's as the protocol's request.
import type { LanguageModelV4CallOptions, SharedV4Warning } from "@ai-sdk/provider";
import type * as rpc from "../rpc/protocol.ts";
import { PROVIDER } from "./activity.ts";
import { toMessages } from "./prompt.ts";
import { refuseUnknown } from "./settings.ts";

const SAMPLING = [
  "temperature",
  "topP",
  "topK",
  "presencePenalty",
  "frequencyPenalty",
  "seed",
] as const;

/** What `providerOptions["acp-llm"]` may have. */
interface CallSettings {
  effort?: string;
  mode?: string;
  options?: Record<string, string>;
  streamArguments?: boolean;
}

export function toRequest(
  call: LanguageModelV4CallOptions,
  model: { id: string | undefined; mode: string | undefined },
  isStreamed: boolean,
): rpc.Request {
  const given: CallSettings = call.providerOptions?.[PROVIDER] ?? {};
  const { effort, mode = model.mode, options, streamArguments, ...others } = given;
  refuseUnknown("provider option", others, []);
  const { toolChoice = { type: "auto" }, tools = [], reasoning } = call;
  return {
    messages: toMessages(call.prompt),
    whole_history: true,
    tools: tools
      .filter((tool) => tool.type === "function")
      .map(({ name, description, inputSchema }) => ({
        name,
        description,
        parameters: inputSchema,
      })),
    tool_choice: toolChoice.type === "tool" ? { named: toolChoice.toolName } : toolChoice.type,
    format: toFormat(call.responseFormat),
    // With nobody reading along, the agent can be asked again for an answer that went wrong.
    whole_text: !isStreamed,
    whole_json: !isStreamed,
    stream_arguments: isStreamed && streamArguments,
    stop: call.stopSequences,
    max_tokens: call.maxOutputTokens,
    model: model.id,
    effort: effort ?? (reasoning === "provider-default" ? undefined : reasoning),
    mode,
    options,
  };
}

export function warningsFor(call: LanguageModelV4CallOptions): SharedV4Warning[] {
  const settings = SAMPLING.filter((name) => call[name] !== undefined);
  const tools = (call.tools ?? []).flatMap((tool) =>
    tool.type === "provider" ? [`the provider tool ${tool.id}`] : [],
  );
  return [...settings, ...tools].map((feature) => ({ type: "unsupported", feature }));
}

function toFormat(format: LanguageModelV4CallOptions["responseFormat"]): rpc.Format {
  if (format?.type !== "json") return "text";
  const { schema, name, description } = format;
  return schema ? { schema: { title: name, description, ...schema } } : "json";
}
