// Each example, as a program of its own, on the scripted agent and on real Claude and Codex.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { AGENTS, type Agent, APP, openLab, SCRIPTED_AGENT } from "./lab.ts";
import { serveHttp } from "./mcp-server.ts";

const exec = (code: string) => `@@tool exec ${JSON.stringify(code)}`;

/** What differs between the agents. */
const FACTS = {
  mock: {
    model: "large",
    mode: "plan",
    command: `${SCRIPTED_AGENT} --replies '${APP}/replies.json'`,
    withoutLogin: {
      agent: "locked",
      agentRegistryOverrides: { locked: [SCRIPTED_AGENT, "--needs-auth", "open"] },
    },
    // It connects to no server on stdio.
    words: { script: "@@tool word {}", said: ["pear"] },
    touch: (file: string) => {
      const rawInput = { command: `touch ${file}` };
      const toolCall = { toolCallId: file, title: "Touch", kind: "execute", rawInput };
      return `@@permit ${JSON.stringify({ toolCall })}`;
    },
  },
  claude: {
    model: "sonnet",
    mode: "plan",
    command: "claude-agent-acp",
    withoutLogin: { env: { ANTHROPIC_API_KEY: "" } },
    words: {
      script: "@@tool mcp__local__word {}\n@@then mcp__remote__word {}",
      said: ["apple", "pear"],
    },
    touch: (file: string) => `@@tool Bash {"command": "touch ${file}"}`,
  },
  codex: {
    model: "gpt-6-sol",
    mode: "read-only",
    command: "codex-acp",
    withoutLogin: { env: { MODEL_PROVIDER: "openai", CODEX_CONFIG: "{}" } },
    words: {
      script: exec("text([await tools.mcp__local__word({}), await tools.mcp__remote__word({})])"),
      said: ["apple", "pear"],
    },
    touch: (file: string) => {
      const use = { cmd: `touch ${file}`, sandbox_permissions: "require_escalated" };
      return exec(`await tools.exec_command(${JSON.stringify({ ...use, justification: "test" })})`);
    },
  },
} satisfies Record<Agent, object>;

describe("examples", { concurrency: 2 }, () => {
  test("the guide's code, as one program", async (t) => {
    const lab = await openLab(t, "claude");
    const output = await lab.run("node", [join(APP, "examples/guide.ts")]);
    assert.match(output, /^A small shop\.RESULT 15 .*Opera.*Approving.*touch notes/s);
    assert.ok(existsSync(join(lab.cwd, "notes.txt")));
  });

  for (const agent of AGENTS) {
    const facts = FACTS[agent];
    const example = (name: string, check: (lab: Awaited<ReturnType<typeof openLab>>) => unknown) =>
      test(`${name} on ${agent}`, async (t) => void (await check(await openLab(t, agent))));

    example("quickstart", async (lab) => {
      const { text, warnings, usage } = await lab.example("quickstart");
      assert.deepEqual([text, warnings, usage.outputTokens], ["A small shop.", [], 7]);
    });

    example("streaming", async (lab) => {
      const { pieces, thought, answer } = await lab.example("streaming");
      assert.ok(pieces.length > 1);
      assert.equal(pieces.join("").trim(), "w0 w1 w2 w3 w4");
      assert.deepEqual([thought.trim(), answer], ["7 times 13", "No."]);
    });

    example("sessions", async (lab) => {
      assert.deepEqual(await lab.example("sessions"), { continuity: "reused", later: "resumed" });
      assert.match(lab.received("Who am I now?"), /Ingrid/);
      assert.ok(existsSync(join(lab.home, "sessions-of-the-example/sessions")));
    });

    example("system-prompts", async (lab) => {
      assert.deepEqual(await lab.example("system-prompts"), ["ok", "ok"]);
      assert.match(lab.received("Greet me, pirate"), /You are a pirate\./);
      assert.match(lab.received("Greet me, polite"), /End with thanks\./);
    });

    example("controls", async (lab) => {
      const seen = await lab.example("controls", facts.model, facts.mode);
      assert.ok(seen.configOptionKeys.includes("model"));
      assert.ok(seen.before.availableModelIds.includes(facts.model));
      assert.equal(seen.after.currentModelId, facts.model);
      assert.deepEqual([seen.ending, seen.ok], ["cancelled", true]);
      assert.match(lab.received("Count for ever"), /"(effort|value)":"high"/);
    });

    example("custom-agent", async (lab) => {
      assert.equal(await lab.example("custom-agent", facts.command), "No.");
    });

    example("objects", async (lab) => {
      const oslo = { name: "Oslo", sights: ["Opera"] };
      assert.deepEqual(await lab.example("objects"), [oslo, oslo]);
    });

    example("mcp", async (lab) => {
      const server = join(APP, "tests/mcp-server.ts");
      const results = await lab.example("mcp", server, await serveHttp(), facts.words.script);
      const outputs = JSON.stringify(results.map(({ output }: { output: unknown }) => output));
      for (const word of facts.words.said) assert.match(outputs, RegExp(`the word is ${word}`));
    });

    example("permissions", async (lab) => {
      const seen = await lab.example("permissions", facts.touch("one"), facts.touch("two"));
      assert.partialDeepStrictEqual(seen, {
        asked: [{ kind: "execute" }, { kind: "execute" }],
        approvals: 1,
        finishReason: "stop",
      });
      assert.match(JSON.stringify(seen.asked[0].input), /touch one/);
      if (agent === "mock") assert.equal(lab.received("").split('"allow_once"').length, 3);
      else assert.ok(["one", "two"].every((file) => existsSync(join(lab.cwd, file))));
    });

    example("tools", async (lab) => {
      const { text, steps } = await lab.example("tools");
      assert.match(text, /15 in Oslo/);
      assert.equal(steps, 2);
      assert.match(lab.received("How warm is Oslo"), /iVBORw0KGgo/);
    });

    example("nested", async (lab) => {
      assert.match(String(await lab.example("nested")), /another call used the session "trip"/);
      if (agent === "mock") return;
      const lastStep = lab.received("fifteen degrees");
      for (const kept of [/Use Celsius/, /Ingrid/]) assert.match(lastStep, kept);
      assert.doesNotMatch(lastStep, /An aside/);
    });

    example("errors", async (lab) => {
      const diagnoses = await lab.example("errors", JSON.stringify(facts.withoutLogin));
      assert.deepEqual(diagnoses, ["not found", "log in", "too slow", "invalid_input"]);
    });
  }
});
