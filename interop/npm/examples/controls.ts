// Models, effort, the mode, a diagnosis, and stopping a turn.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { streamText } from "ai";

const [agent, model = "", mode = ""] = process.argv.slice(2);
const provider = createAcpLlm({ agent, sessionKey: "controls" });

const handle = await provider.prepare();
const { configOptionKeys } = await provider.runtime.getCapabilities({ handle });
const before = await provider.getModels();
await provider.setConfigOption("model", model);
await provider.setConfigOption("reasoning_effort", "high");
await provider.setMode(mode);
const after = await provider.getModels({ agent, sessionKey: "controls" });

const result = streamText({ model: provider.languageModel(), prompt: "Count for ever" });
for await (const _ of result.textStream) await provider.cancel("that is enough");
const ending = await result.rawFinishReason;

const { ok } = await provider.doctor();
await provider.close("finished");
console.log(JSON.stringify({ configOptionKeys, before, after, ending, ok }));
