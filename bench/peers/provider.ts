// A worker (see src/subjects/worker.rs) for @mcpc-tech/acp-ai-provider. It keeps one session and
// is given only the new message, which is its fastest use.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { createACPProvider } from "@mcpc-tech/acp-ai-provider";
import { generateText, streamText } from "ai";

interface Turn {
  prompt: string;
  stream: boolean;
}

// The peer logs to stdout, which carries the replies.
console.log = () => {};

const [command, ...args] = process.argv.slice(2);
const session = { cwd: process.cwd(), mcpServers: [] };
const model = createACPProvider({ command, args, session, persistSession: true }).languageModel();

async function answer({ prompt, stream }: Turn): Promise<string> {
  if (!stream) return (await generateText({ model, prompt })).text;
  let text = "";
  for await (const piece of streamText({ model, prompt }).textStream) text += piece;
  return text;
}

for await (const line of createInterface({ input: process.stdin })) {
  const turn: Turn = JSON.parse(line);
  const cpuBefore = process.cpuUsage();
  const began = performance.now();
  const text = await answer(turn);
  const wall = (performance.now() - began) / 1e3;
  const { user, system } = process.cpuUsage(cpuBefore);
  const status = await readFile("/proc/self/status", "utf8");
  const peak = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) * 1024;
  process.stdout.write(`${JSON.stringify({ text, wall, cpu: (user + system) / 1e6, peak })}\n`);
}
