import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, isStepCount, tool } from "ai";
import { z } from "zod";

const gateway = createOpenAICompatible({
  name: "acp-llm",
  baseURL: `${process.env.GATEWAY_URL}/v1`,
  apiKey: process.env.ACP_LLM_API_KEY,
  includeUsage: true,
  supportsStructuredOutputs: true,
});

const { text } = await generateText({
  model: gateway(process.env.GATEWAY_MODEL ?? "claude"),
  prompt: "What is 2 + 3?",
  tools: {
    add: tool({
      description: "Add two numbers",
      inputSchema: z.object({ a: z.number(), b: z.number() }),
      execute: ({ a, b }) => a + b,
    }),
  },
  stopWhen: isStepCount(5),
});
console.log(text);
