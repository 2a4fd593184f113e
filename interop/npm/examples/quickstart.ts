// One question. The program closes nothing, and still exits.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText } from "ai";

const provider = createAcpLlm({ agent: process.argv[2], cwd: process.cwd() });
const result = await generateText({
  model: provider.languageModel(),
  prompt: "What is this project for?",
});
console.log(JSON.stringify({ text: result.text, warnings: result.warnings, usage: result.usage }));
