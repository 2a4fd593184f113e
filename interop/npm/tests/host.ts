// A host in the middle of a long answer, which it goes on reading, or leaves.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { streamText } from "ai";

const [agent, manner] = process.argv.slice(2);
const model = createAcpLlm({ agent })();
for await (const piece of streamText({ model, prompt: "Count for ever" }).textStream) {
  console.log(piece);
  if (manner === "leave") break;
}
