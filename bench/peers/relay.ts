// The least that a provider with a second process can cost: it keeps one session, and `cat` stands
// in for that process.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { LanguageModel } from "ai-7";

const USAGE = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export async function relayedModel(agent: string): Promise<LanguageModel> {
  const { stdin, stdout } = spawn("sh", ["-c", 'cat | "$0" | cat', agent]);
  let [lastId, text] = [0, ""];
  let onReply: (result: { sessionId?: string }) => void;
  createInterface({ input: stdout }).on("line", (line) => {
    const { params, result } = JSON.parse(line);
    if (result) onReply(result);
    else text += params.update.content?.text ?? "";
  });
  const call = (method: string, params: object) =>
    new Promise<{ sessionId?: string }>((resolve) => {
      [onReply, text] = [resolve, ""];
      stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: ++lastId, method, params })}\n`);
    });

  await call("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await call("session/new", { cwd: process.cwd(), mcpServers: [] });
  return {
    specificationVersion: "v4",
    provider: "relay",
    modelId: "relay",
    supportedUrls: {},
    async doGenerate({ prompt }) {
      await call("session/prompt", { sessionId, prompt: prompt.at(-1)?.content });
      const finishReason = { unified: "stop", raw: undefined } as const;
      return { content: [{ type: "text", text }], finishReason, usage: USAGE, warnings: [] };
    },
    doStream: () => Promise.reject(new Error("only whole turns are timed through the relay")),
  };
}
