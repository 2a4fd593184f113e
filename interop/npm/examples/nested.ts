// A tool that calls the provider on the session of its own loop.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText, isStepCount, tool } from "ai";
import { z } from "zod";

const model = createAcpLlm({ agent: process.argv[2], plain: true, sessionKey: "trip" })();
await generateText({ model, instructions: "Use Celsius.", prompt: "I am Ingrid" });
const temperature = tool({
  inputSchema: z.object({ city: z.string() }),
  async execute() {
    await generateText({ model, prompt: "An aside" });
    return "fifteen degrees";
  },
});
const { finalStep } = await generateText({
  model,
  prompt: "How warm is Oslo?",
  tools: { temperature },
  stopWhen: isStepCount(2),
});
console.log(JSON.stringify(finalStep.providerMetadata?.["acp-llm"]?.notices));
