// Providers on the scripted agent. PROGRAMS is the folder with it and acp-llm.
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { generateText, type LanguageModel } from "ai";
import { type AcpLlmSettings, createAcpLlm } from "../src/ai-sdk/index.ts";

const programs = process.env.PROGRAMS ?? join(import.meta.dirname, "../../../target/debug");
export const BINARY = join(programs, "acp-llm");
export const AGENT = join(programs, "scripted-agent");

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "acp-llm-npm-")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function folder(): string {
  return mkdtempSync(join(scratch, "test-"));
}

export function scripted(t: TestContext, settings: AcpLlmSettings = {}, flags: string[] = []) {
  const dir = folder();
  const log = join(dir, "log");
  const provider = createAcpLlm({
    agent: "mock",
    stateDir: dir,
    ...(!settings.plain && { cwd: dir }),
    ...(!settings.runtime && { binary: BINARY }),
    ...settings,
    agentRegistryOverrides: {
      mock: [AGENT, "--log", log, ...flags],
      ...settings.agentRegistryOverrides,
    },
  });
  t.after(() => provider.close());
  const received = (method: string) =>
    readFileSync(log, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter((frame) => frame.method === method);
  return { provider, model: provider(), dir, received };
}

export async function ask(model: LanguageModel, prompt: string): Promise<string> {
  return (await generateText({ model, prompt })).text;
}

export async function stateOf(model: LanguageModel) {
  return JSON.parse(await ask(model, "@@state"));
}

/** A script in which the agent asks to use a tool, and answers with the option that was chosen. */
export function permit(kind: string, rawInput: object, toolCallId = "use-1"): string {
  return `@@permit ${JSON.stringify({ toolCall: { toolCallId, title: "Do it", kind, rawInput } })}`;
}

export function update(fields: object): string {
  return `@@update ${JSON.stringify(fields)}`;
}
