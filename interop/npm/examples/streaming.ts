// Text as it is written, and reasoning apart from the answer, in calls that share nothing.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { streamText } from "ai";

const model = createAcpLlm({ agent: process.argv[2], sessionMode: "oneshot" }).languageModel();

const pieces = [];
for await (const piece of streamText({ model, prompt: "Count to five" }).textStream) {
  pieces.push(piece);
}

let [thought, answer] = ["", ""];
for await (const part of streamText({ model, prompt: "Is 91 a prime?" }).fullStream) {
  if (part.type === "reasoning-delta") thought += part.text;
  if (part.type === "text-delta") answer += part.text;
}
console.log(JSON.stringify({ pieces, thought, answer }));
