// MCP servers that the agent connects to. Their calls come back as tool parts.
import { createAcpLlm } from "acp-llm/ai-sdk";
import { generateText } from "ai";

const [agent, server = "", url = "", prompt = ""] = process.argv.slice(2);
const provider = createAcpLlm({
  agent,
  allowTool: ["local/*", "remote/*"],
  mcpServers: [
    { type: "stdio", name: "local", command: "node", args: [server], env: { WORD: "apple" } },
    { type: "http", name: "remote", url, headers: { "X-Word": "pear" } },
  ],
});
const { toolResults } = await generateText({ model: provider.languageModel(), prompt });
console.log(JSON.stringify(toolResults));
