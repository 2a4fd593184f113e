// A user with a home, a project, and one agent that runs on a script.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

assert.ok(process.env.ACP_LLM_SANDBOX, "real agents run only in the sandbox; use interop/run npm");

export const APP = join(import.meta.dirname, "..");
export const AGENTS = ["mock", "claude", "codex"] as const;
export type Agent = (typeof AGENTS)[number];

const program = (name: string) => join(process.env.PROGRAMS ?? "", name);
export const SCRIPTED_AGENT = program("scripted-agent");

export async function openLab(t: TestContext, agent: Agent) {
  const home = mkdtempSync(join(tmpdir(), "home-"));
  const [cwd, log] = [join(home, "project"), join(home, "log")];
  mkdirSync(cwd);
  const flags = ["--replies", join(APP, "replies.json"), "--log", log];
  const config = join(home, "config.toml");
  const command = [SCRIPTED_AGENT, ...flags, "--store", home];
  writeFileSync(config, `[agents.mock]\ncommand = ${JSON.stringify(command)}\n`);
  const env = {
    ...process.env,
    ...(agent !== "mock" && (await startModel(t, agent, flags))),
    HOME: home,
    ACP_LLM_CONFIG: config,
  };

  /** Runs a program until it exits by itself. */
  async function run(file: string, args: string[]) {
    const output = await promisify(execFile)(file, args, { cwd, env, signal: t.signal });
    assert.equal(output.stderr, "");
    return output.stdout;
  }

  return {
    home,
    cwd,
    env,
    run,
    example: async (name: string, ...args: string[]) =>
      JSON.parse(await run("node", [join(APP, `examples/${name}.ts`), agent, ...args])),
    /** What the model got that has this text; for the scripted agent, all that it got. */
    received(text: string): string {
      const lines = existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : [];
      if (agent === "mock") return lines.join("\n");
      return lines.find((line) => line.includes(text) && !JSON.parse(line).side) ?? "";
    },
  };
}

async function startModel(t: TestContext, agent: Agent, flags: string[]) {
  const model = spawn(program("scripted-model"), ["--port", "0", ...flags]);
  t.after(() => model.kill());
  const [url] = await once(createInterface({ input: model.stdout }), "line");
  const offline = readFileSync(join(APP, "offline.json"), "utf8").replaceAll("{url}", url);
  return Object.fromEntries(
    Object.entries(JSON.parse(offline)[agent].env).map(([name, value]) => [
      name,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  );
}
