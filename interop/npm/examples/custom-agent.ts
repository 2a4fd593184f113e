// An agent of one's own, given as a command line.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText } from "ai";

const provider = createAcpLlm({
  agent: "homemade",
  agentRegistryOverrides: { homemade: process.argv[3] ?? "" },
});
const { text } = await generateText({ model: provider.languageModel(), prompt: "Is 91 a prime?" });
console.log(JSON.stringify(text));
