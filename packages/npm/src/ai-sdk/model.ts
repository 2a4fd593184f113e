// The SDK's language model interface.
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4StreamPart as StreamPart,
} from "@ai-sdk/provider";
import { PROVIDER } from "./activity.ts";
import { answerApproval } from "./approvals.ts";
import type { Backend } from "./backend.ts";
import { toRequest, warningsFor } from "./request.ts";
import { toResult } from "./result.ts";
import { type AcpLlmModelOptions, refuseUnknown } from "./settings.ts";
import type { Turn } from "./turn.ts";

export function createModel(
  backend: Backend,
  id: string | undefined,
  options: AcpLlmModelOptions,
): LanguageModelV4 {
  refuseUnknown("model option", options, ["agent", "sessionKey", "mode"]);
  const { agent = backend.settings.agent, sessionKey = backend.settings.sessionKey } = options;
  const request = { body: { agent, sessionKey } };

  /** Goes on with the turn whose approval the call answers, or else begins one. */
  function turnFor(call: LanguageModelV4CallOptions, isStreamed: boolean): Turn {
    call.abortSignal?.throwIfAborted();
    return (
      answerApproval(call.prompt) ??
      backend.begin(options, toRequest(call, { id, mode: options.mode }, isStreamed), call.prompt)
    );
  }

  return {
    specificationVersion: "v4",
    provider: PROVIDER,
    modelId: id ?? backend.settings.sessionOptions?.model ?? agent ?? "default",
    supportedUrls: {},

    async doGenerate(call) {
      const turn = turnFor(call, false);
      const parts: StreamPart[] = [];
      for await (const more of step(turn, call.abortSignal)) parts.push(...more);
      const result = toResult(parts, (id) => turn.writer.callOf(id));
      return Object.assign(result, { warnings: warningsFor(call), request });
    },

    async doStream(call) {
      const turn = turnFor(call, true);
      const batches = step(turn, call.abortSignal);
      const stream = new ReadableStream<StreamPart>({
        start: (out) => out.enqueue({ type: "stream-start", warnings: warningsFor(call) }),
        async pull(out) {
          try {
            for (let wanted: StreamPart[] = []; wanted.length === 0; ) {
              const { done, value } = await batches.next();
              if (done) return out.close();
              wanted = call.includeRawChunks ? value : value.filter(({ type }) => type !== "raw");
              for (const part of wanted) out.enqueue(part);
            }
          } catch (error) {
            if (call.abortSignal?.aborted) return out.error(error);
            for (const part of turn.writer.fail(error)) out.enqueue(part);
            out.close();
          }
        },
        cancel: () => turn.cancel(),
      });
      return { stream, request, response: { headers: {} } };
    },
  };
}

/** The parts of one step. An abort cancels the turn even while nobody reads. */
function step(turn: Turn, signal: AbortSignal | undefined): AsyncGenerator<StreamPart[]> {
  const abort = () => turn.abort(signal?.reason);
  signal?.addEventListener("abort", abort, { once: true });
  return (async function* () {
    try {
      for (let parts: StreamPart[] = []; parts.at(-1)?.type !== "finish"; ) {
        parts = await turn.read();
        yield parts;
      }
    } catch (error) {
      // The error may be that of a callback, with the agent still at work.
      void turn.cancel();
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  })();
}
