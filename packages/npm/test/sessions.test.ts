import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { generateText, type ModelMessage } from "ai";
import { AcpLlmRuntime } from "../src/ai-sdk/index.ts";
import { AGENT, ask, BINARY, folder, scripted, stateOf } from "./support.ts";

test("a session is remembered by default, also after close, until it is removed", async (t) => {
  const { provider, model } = scripted(t);
  await ask(model, "I am Ada");
  assert.match(await ask(provider.languageModel(), "@@history"), /Ada/);
  assert.doesNotMatch(await ask(provider.languageModel({ sessionKey: "b" }), "@@history"), /Ada/);
  await provider.close();
  assert.match(await ask(model, "@@history"), /Ada/);
  await provider.removeSession();
  assert.doesNotMatch(await ask(model, "@@history"), /Ada/);
});

test("oneshot and plain calls remember nothing", async (t) => {
  for (const settings of [{ sessionMode: "oneshot" as const }, { plain: true }]) {
    const { model } = scripted(t, settings);
    await ask(model, "I am Ada");
    assert.doesNotMatch(await ask(model, "@@history"), /Ada/);
  }
});

test("the agent works in the current directory, unless it is plain", async (t) => {
  assert.equal((await stateOf(scripted(t, { cwd: undefined }).model)).cwd, process.cwd());
  assert.notEqual((await stateOf(scripted(t, { plain: true }).model)).cwd, process.cwd());
});

test("a history that the session has is not sent again", async (t) => {
  const { model, received } = scripted(t);
  const messages: ModelMessage[] = [
    { role: "user", content: "@@echo one" },
    { role: "assistant", content: "one" },
    { role: "user", content: "Next" },
  ];
  await generateText({ model, instructions: "Be brief", messages: messages.slice(0, 1) });
  await generateText({ model, instructions: "Be brief", messages });
  assert.deepEqual(received("session/prompt")[1].params.prompt, [{ type: "text", text: "Next" }]);
});

test("another history arrives whole, with the chosen mode, and stays out of the session", async (t) => {
  const { provider, model } = scripted(t);
  await ask(model, "I am Ada");
  await provider.setMode("plan");
  const messages: ModelMessage[] = [
    { role: "user", content: "I am Bob" },
    { role: "assistant", content: "ok" },
    { role: "user", content: "@@history\n@@state" },
  ];
  const { text } = await generateText({ model, messages });
  assert.match(text, /Bob.*"mode":"plan"/s);
  assert.doesNotMatch(text, /Ada/);
  assert.doesNotMatch(await ask(model, "@@history"), /Bob/);
});

test("resumeSessionId takes over the agent's own session", async (t) => {
  const [flags, cwd] = [["--store", folder()], folder()];
  const first = scripted(t, { cwd }, flags);
  const { finalStep } = await generateText({ model: first.model, prompt: "I am Ada" });
  await first.provider.close();
  const resumeSessionId = String(finalStep.providerMetadata?.["acp-llm"]?.sessionId);
  assert.match(await ask(scripted(t, { cwd, resumeSessionId }, flags).model, "@@history"), /Ada/);
});

for (const sessionMode of ["persistent", "oneshot"] as const) {
  test(`the controls change later ${sessionMode} turns`, async (t) => {
    const { provider, model } = scripted(t, { sessionMode });
    const models = { availableModelIds: ["small", "large"], currentModelId: "small" };
    assert.deepEqual(await provider.getModels(), models);
    await provider.setConfigOption("model", "large");
    await provider.setConfigOption("reasoning_effort", "high");
    await provider.setMode("plan");
    await assert.rejects(provider.setConfigOption("style", "epic"), /short/);
    const options = { model: "large", effort: "high", mode: "plan" };
    assert.partialDeepStrictEqual((await stateOf(model)).options, options);
    assert.partialDeepStrictEqual((await provider.runtime.getStatus()).options, options);
  });
}

test("a model's and a call's settings reach the agent", async (t) => {
  const { provider } = scripted(t);
  const { text } = await generateText({
    model: provider.languageModel("large", { mode: "plan" }),
    prompt: "@@state",
    reasoning: "low",
    providerOptions: { "acp-llm": { options: { style: "long" } } },
  });
  const options = { model: "large", effort: "low", mode: "plan", style: "long" };
  assert.partialDeepStrictEqual(JSON.parse(text).options, options);
});

test("servers, variables and the system prompt reach the agent", async (t) => {
  const { model } = scripted(t, {
    env: { COLOUR: "teal" },
    sessionOptions: { systemPrompt: { append: "Be kind" } },
    mcpServers: [{ type: "stdio", name: "docs", command: AGENT, env: { LEVEL: "info" } }],
  });
  assert.equal(await ask(model, "@@env COLOUR"), "teal");
  assert.match(await ask(model, "@@history"), /Be kind/);
  assert.partialDeepStrictEqual((await stateOf(model)).params.mcpServers, [
    { name: "docs", env: [{ name: "LEVEL", value: "info" }] },
  ]);
});

test("providers on one runtime share an agent, and close apart", async (t) => {
  const runtime = new AcpLlmRuntime({ binary: BINARY });
  const settings = { runtime, cwd: folder(), agentRegistryOverrides: { mock: [AGENT] } };
  const [a, b] = [scripted(t, settings), scripted(t, settings)];
  await Promise.all([a.provider.doctor(), b.provider.doctor()]);
  const { pid } = await stateOf(a.model);
  await a.provider.close();
  assert.equal((await stateOf(b.model)).pid, pid);
  await b.provider.close();
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
});

test("a fallback answers for an agent that cannot", async (t) => {
  const settings = {
    fallback: ["spare"],
    agentRegistryOverrides: { spare: `'${AGENT}' --usage none` },
  };
  const { model } = scripted(t, settings, ["--needs-auth", "open"]);
  const { finalStep } = await generateText({ model, prompt: "Hi" });
  assert.partialDeepStrictEqual(finalStep.providerMetadata?.["acp-llm"], {
    agent: "spare",
    passedOver: [{ agent: "mock", kind: "login_needed" }],
  });
});

test("the quota can be read, and maxQuota holds a turn back", async (t) => {
  const account = join(folder(), "account.json");
  const resetsAt = new Date(Date.now() + 3_600_000).toISOString();
  const meters = [{ meterId: "day", usedPercent: 93, status: "ok", resetsAt }];
  writeFileSync(account, JSON.stringify({ label: "A plan", pools: [{ poolId: "plan", meters }] }));
  const { provider, model } = scripted(t, { maxQuota: "80%" }, ["--account", account]);
  assert.equal((await provider.quota()).windows[0]?.used_percent, 93);
  await assert.rejects(ask(model, "Hi"), { name: "AcpLlmRateLimitError" });
});
