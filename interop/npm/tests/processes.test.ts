// The command, and what is left when a host ends.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { AGENTS, APP, openLab } from "./lab.ts";

const COMMAND = join(APP, "node_modules/.bin/acp-llm");
const HOST = join(APP, "tests/host.ts");

/** The live processes that have this home, which every descendant of a host inherits. */
function processesOf(home: string): string[] {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, "utf8").includes(home);
    } catch {
      return false;
    }
  });
}

/** Nothing tells of the end of a process that is not one's child. */
async function untilNoneIsLeft(home: string) {
  const deadline = Date.now() + 20_000;
  while (processesOf(home).length > 0 && Date.now() < deadline) await setTimeout(20);
  assert.deepEqual(processesOf(home), []);
}

for (const agent of AGENTS) {
  test(`killing the host leaves no process of ${agent}`, async (t) => {
    const { cwd, env, home } = await openLab(t, agent);
    const host = spawn("node", [HOST, agent, "read"], { cwd, env });
    await once(host.stdout, "data");
    assert.ok(processesOf(home).length >= 3);
    host.kill("SIGKILL");
    await untilNoneIsLeft(home);
  });
}

test("a host that leaves a stream unread exits, and leaves no process", async (t) => {
  const { run, home } = await openLab(t, "mock");
  assert.match(await run("node", [HOST, "mock", "leave"]), /^w0/);
  await untilNoneIsLeft(home);
});

for (const [name, flags] of [
  ["in Node's place", []],
  [
    "as a child, where Node has no execve",
    ["--import", "data:text/javascript,process.execve=null"],
  ],
] as const) {
  test(`the command runs ${name}`, async (t) => {
    const { run, cwd, env, home } = await openLab(t, "mock");
    const ask = [...flags, COMMAND, "ask", "--agent", "mock"];
    const answering = spawn("node", ask, { cwd, env });
    answering.stdin.end("@@echo from stdin");
    assert.equal((await answering.stdout.toArray()).join("").trim(), "from stdin");
    await assert.rejects(run("node", [...flags, COMMAND, "--no-such-flag"]), { code: 2 });

    const counting = spawn("node", [...ask, "Count for ever"], { cwd, env });
    counting.stdin.end();
    await once(counting.stdout, "data");
    counting.kill("SIGTERM");
    await untilNoneIsLeft(home);
  });
}

test("the command is installed without a script", async (t) => {
  const { run } = await openLab(t, "mock");
  const manifest = JSON.parse(readFileSync(join(APP, "node_modules/acp-llm/package.json"), "utf8"));
  assert.equal(await run(COMMAND, ["--version"]), `acp-llm ${manifest.version}\n`);
  assert.equal(manifest.scripts, undefined);
  assert.ok(`acp-llm-${process.platform}-${process.arch}` in manifest.optionalDependencies);
});
