// A session that is opened early and remembers, and a second provider that takes it over.
import { AcpLlmRuntime, type AcpLlmSettings, createAcpLlm } from "acp-llm/ai-sdk";
import { generateText } from "ai";

const settings: AcpLlmSettings = {
  agent: process.argv[2],
  sessionKey: "introductions",
  sessionMode: "persistent",
  permissionMode: "approve-reads",
  nonInteractivePermissions: "deny",
  turnTimeoutMs: 60_000,
  stateDir: "~/sessions-of-the-example",
  mcpServers: [],
  runtime: new AcpLlmRuntime(),
};
const first = createAcpLlm(settings);
await first.prepare();
await generateText({ model: first.languageModel(), prompt: "Call me Ingrid." });
const second = await generateText({ model: first.languageModel(), prompt: "Who am I?" });
await first.close();

const { sessionId, continuity } = second.finalStep.providerMetadata?.["acp-llm"] ?? {};
const next = createAcpLlm({ ...settings, stateDir: "~/other", resumeSessionId: String(sessionId) });
const third = await generateText({ model: next.languageModel(), prompt: "Who am I now?" });
await next.close();
const later = third.finalStep.providerMetadata?.["acp-llm"]?.continuity;
console.log(JSON.stringify({ continuity, later }));
