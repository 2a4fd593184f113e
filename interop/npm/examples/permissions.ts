// The program decides what the agent may do: by a callback, then by the SDK's tool approval.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText, type ModelMessage } from "ai";

const [agent, first = "", second = ""] = process.argv.slice(2);
const asked: object[] = [];
const provider = createAcpLlm({
  agent,
  permissionMode: "approve-reads",
  requestApproval: true,
  async onPermissionRequest({ inferredKind, raw }, { signal }) {
    signal.throwIfAborted();
    asked.push({ kind: inferredKind, title: raw.toolCall.title, input: raw.toolCall.input });
    return asked.length === 1 ? { outcome: "allow_once" } : undefined;
  },
});
const model = provider.languageModel();
await generateText({ model, prompt: first });

const messages: ModelMessage[] = [{ role: "user", content: second }];
const paused = await generateText({ model, messages });
const approvals = paused.content
  .filter((part) => part.type === "tool-approval-request")
  .map(({ approvalId }) => ({
    type: "tool-approval-response" as const,
    approvalId,
    approved: true,
    providerExecuted: true,
  }));
messages.push(...paused.responseMessages, { role: "tool", content: approvals });
const { finishReason } = await generateText({ model, messages });
console.log(JSON.stringify({ asked, approvals: approvals.length, finishReason }));
