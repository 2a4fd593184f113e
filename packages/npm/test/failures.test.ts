import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { generateText, streamText } from "ai";
import {
  AcpLlmAgentNotFoundError,
  AcpLlmAuthRequiredError,
  AcpLlmError,
  AcpLlmTurnTimeoutError,
  createAcpLlm,
} from "../src/ai-sdk/index.ts";
import { ask, BINARY, folder, scripted, stateOf } from "./support.ts";

test("the common failures have classes of their own", async (t) => {
  await assert.rejects(ask(scripted(t, { agent: "nobody" }).model, "Hi"), AcpLlmAgentNotFoundError);
  const { model, provider } = scripted(t, {}, ["--needs-auth", "open"]);
  await assert.rejects(ask(model, "Hi"), AcpLlmAuthRequiredError);
  assert.equal((await provider.doctor()).ok, false);
  const hurried = scripted(t, { turnTimeoutMs: 50 });
  await assert.rejects(ask(hurried.model, "@@hang"), AcpLlmTurnTimeoutError);
});

test("a crash keeps the partial answer, out of logs, and the next call works", async (t) => {
  const { model } = scripted(t);
  const error = await ask(model, "@@chunk private\n@@exit 1").catch((error) => error);
  assert.ok(error instanceof AcpLlmError);
  assert.deepEqual([error.code, error.mayHaveActed], ["agent_exited", true]);
  assert.equal(error.partial?.text, "private");
  assert.doesNotMatch(inspect(error), /private/);
  assert.equal(await ask(model, "Hi"), "ok");
});

test("a stream's failure comes after its text", async (t) => {
  const errors: unknown[] = [];
  const result = streamText({
    model: scripted(t).model,
    prompt: "@@chunk so far\n@@error 7 broken",
    onError: ({ error }) => void errors.push(error),
  });
  assert.deepEqual([await result.text, await result.finishReason], ["so far", "error"]);
  assert.equal(errors[0] instanceof AcpLlmError && errors[0].agentError?.code, 7);
});

test("an abort cancels the agent's turn", async (t) => {
  const { model, received } = scripted(t);
  const controller = new AbortController();
  const result = streamText({ model, prompt: "@@chunk a\n@@hang", abortSignal: controller.signal });
  for await (const _ of result.textStream) controller.abort();
  assert.equal(await ask(model, "@@echo next"), "next");
  assert.equal(received("session/cancel").length, 1);
});

test("an abort rejects a call whose agent is still starting", async (t) => {
  const { model } = scripted(t, {}, ["--hang-on", "initialize"]);
  const call = generateText({ model, prompt: "Hi", abortSignal: AbortSignal.timeout(100) });
  await assert.rejects(call, { name: "TimeoutError" });
});

for (const method of ["cancel", "close"] as const) {
  test(`${method} ends a turn with its answer so far`, async (t) => {
    const { provider, model } = scripted(t);
    const result = streamText({ model, prompt: "@@chunk a\n@@hang" });
    for await (const _ of result.textStream) await provider[method]("enough");
    assert.deepEqual([await result.text, await result.rawFinishReason], ["a", "cancelled"]);
  });
}

test("if the binary dies, the call fails, and the next has the chosen mode", async (t) => {
  const dir = folder();
  const binary = join(dir, "wrapper");
  writeFileSync(binary, `#!/bin/sh\necho $$ >'${dir}/pid'\nexec '${BINARY}' "$@"`, { mode: 0o755 });
  const { provider, model } = scripted(t, { binary });
  await provider.setMode("plan");
  let failure: unknown;
  const onError = ({ error }: { error: unknown }) => {
    failure = error;
  };
  for await (const _ of streamText({ model, prompt: "@@chunk a\n@@hang", onError }).textStream) {
    process.kill(Number(readFileSync(join(dir, "pid"), "utf8")), "SIGKILL");
  }
  assert.equal(failure instanceof AcpLlmError && failure.code, "binary_exited");
  assert.equal((await stateOf(model)).options.mode, "plan");
});

test("a binary that is missing, or speaks another protocol, is named", async (t) => {
  const binary = join(folder(), "other");
  const { model } = scripted(t, { binary });
  await assert.rejects(ask(model, "Hi"), { code: "binary_unusable", message: /other/ });
  const newer = '{"jsonrpc":"2.0","id":1,"result":{"protocol":99,"version":"9.0.0"}}';
  for (const [script, message] of [
    [`sed -u 's/"protocol":[0-9]*/"protocol":99/' | '${BINARY}' rpc`, /same version of both/],
    [`read -r _; echo '${newer}'`, /9\.0\.0 speaks 99/],
    ["echo Usage", /does not speak/],
  ] as const) {
    writeFileSync(binary, `#!/bin/sh\n${script}`, { mode: 0o755 });
    await assert.rejects(ask(model, "Hi"), { code: "protocol_mismatch", message });
  }
});

test("a misspelt setting is an error", async (t) => {
  assert.throws(() => createAcpLlm({ permissions: "deny-all" } as object), /`permissions`/);
  const { model } = scripted(t, { permissionMode: "deny" as "deny-all" });
  const message = /^`permissionMode`: .*deny-all\D*$/;
  await assert.rejects(ask(model, "Hi"), { code: "invalid_input", message });
  assert.throws(() => createAcpLlm({ turnTimeoutMs: Infinity }), /`turnTimeoutMs`/);
  await assert.rejects(ask(scripted(t, { turnTimeoutMs: 0 }).model, "Hi"), /`turnTimeoutMs`/);
});
