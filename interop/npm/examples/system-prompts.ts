// A system prompt in place of the agent's own, and one that follows it.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText } from "ai";

const prompts = { pirate: "You are a pirate.", polite: { append: "End with thanks." } };
const answers = [];
for (const [sessionKey, systemPrompt] of Object.entries(prompts)) {
  const provider = createAcpLlm({
    agent: process.argv[2],
    sessionKey,
    sessionOptions: { systemPrompt },
  });
  const prompt = `Greet me, ${sessionKey}`;
  answers.push((await generateText({ model: provider.languageModel(), prompt })).text);
  await provider.close();
}
console.log(JSON.stringify(answers));
