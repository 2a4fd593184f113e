// A worker (see src/subjects/worker.rs) for one of the AI SDK's providers, all on the same SDK:
// sdk.ts PROVIDER PROGRAMS AGENT. A turn without history begins a conversation.
import { createInterface } from "node:readline";
import { generateText, type LanguageModel, type ModelMessage, streamText } from "ai-7";
import { relayedModel } from "./relay.ts";

interface Turn {
  history: [string, string][];
  prompt: string;
  stream: boolean;
}

interface Subject {
  /** The model for a new conversation. */
  begin(): LanguageModel;
  needsHistory?: boolean;
}

// The peers log to stdout, which carries the replies, and complain of each unknown notification.
console.log = console.error = () => {};
Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false });

const [name = "", programs = "", agent = ""] = process.argv.slice(2);
const isClaude = agent === "claude";

async function ours(settings: object) {
  const { createAcpLlm } = await import(`${programs}/package/dist/ai-sdk/index.js`);
  const chosen = isClaude ? { agent } : { agent: "it", agentRegistryOverrides: { it: [agent] } };
  return createAcpLlm({ ...chosen, ...settings, binary: `${programs}/acp-llm` });
}

const SUBJECTS: Record<string, () => Promise<Subject>> = {
  async persistent() {
    const provider = await ours({});
    return { begin: () => provider.languageModel({ sessionKey: crypto.randomUUID() }) };
  },
  async oneshot() {
    return { begin: await ours({ sessionMode: "oneshot" }), needsHistory: true };
  },
  async "acp-ai-provider"() {
    const { createACPProvider } = await import("@mcpc-tech/acp-ai-provider");
    const command = isClaude ? "claude-agent-acp" : agent;
    const session = { cwd: process.cwd(), mcpServers: [] };
    // By default each call has a new session. For warm turns it keeps one, which is its fastest use.
    const model = createACPProvider({
      command,
      session,
      persistSession: !isClaude,
    }).languageModel();
    return { begin: () => model };
  },
  async relay() {
    const model = await relayedModel(agent);
    return { begin: () => model };
  },
  async "claude-code"() {
    const { claudeCode } = await import("ai-sdk-provider-claude-code");
    return { begin: () => claudeCode("sonnet") };
  },
};

const onError = ({ error }: { error: unknown }) => console.warn(error);
const subject = await SUBJECTS[name]();
let model: LanguageModel | undefined;

for await (const line of createInterface({ input: process.stdin })) {
  const { history, prompt, stream }: Turn = JSON.parse(line);
  const messages = (subject.needsHistory ? history : []).flatMap(
    ([question, answer]): ModelMessage[] => [
      { role: "user", content: question },
      { role: "assistant", content: answer },
    ],
  );
  messages.push({ role: "user", content: prompt });
  const began = performance.now();
  const elapsed = () => (performance.now() - began) / 1e3;
  if (!model || history.length === 0) model = subject.begin();
  let [text, first] = [stream ? "" : (await generateText({ model, messages })).text, 0];
  for await (const piece of stream ? streamText({ model, messages, onError }).textStream : []) {
    first ||= elapsed();
    text += piece;
  }
  process.stdout.write(`${JSON.stringify({ text, first, wall: elapsed() })}\n`);
}
