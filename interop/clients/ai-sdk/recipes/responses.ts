import { createOpenAI } from "@ai-sdk/openai";
import { streamText } from "ai";

const gateway = createOpenAI({
  baseURL: `${process.env.GATEWAY_URL}/v1`,
  apiKey: process.env.ACP_LLM_API_KEY,
});

const result = streamText({
  model: gateway(process.env.GATEWAY_MODEL ?? "claude"),
  prompt: "What is the capital of France?",
});
for await (const part of result.stream) {
  if (part.type === "reasoning-start") process.stdout.write("[thinking] ");
  if (part.type === "reasoning-delta" || part.type === "text-delta") {
    process.stdout.write(part.text);
  }
  if (part.type === "reasoning-end" || part.type === "text-end") console.log();
  if (part.type === "tool-call" && part.providerExecuted) console.log(`[agent] ${part.toolName}`);
}
