// A validated object, whole and streamed.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateObject, streamObject } from "ai";
import { z } from "zod";

// The SDK warns that it has deprecated these two functions, which older programs still use.
globalThis.AI_SDK_LOG_WARNINGS = false;

const call = {
  model: createAcpLlm({ agent: process.argv[2] }).languageModel(),
  schema: z.object({ name: z.string(), sights: z.array(z.string()) }),
  prompt: "Describe Oslo",
};
const { object } = await generateObject(call);
let streamed: unknown;
for await (const partial of streamObject(call).partialObjectStream) streamed = partial;
console.log(JSON.stringify([object, streamed]));
