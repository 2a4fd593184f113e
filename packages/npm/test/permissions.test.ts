import assert from "node:assert/strict";
import { test } from "node:test";
import {
  convertToModelMessages,
  generateText,
  isStepCount,
  type LanguageModel,
  type ModelMessage,
  readUIMessageStream,
  streamText,
  tool,
  toUIMessageStream,
  type UIMessage,
} from "ai";
import { z } from "zod";
import { type AcpLlmPermissionRequest, AcpLlmRuntime } from "../src/ai-sdk/index.ts";
import { ask, BINARY, folder, permit, scripted, update } from "./support.ts";

const RUN = permit("execute", { command: "make" });
const READ = permit("read", { path: "notes.txt" }, "use-2");
const RAN = update({
  sessionUpdate: "tool_call_update",
  toolCallId: "use-1",
  status: "completed",
  rawOutput: "made",
});

test("by default a command is refused, and the notice names this package's setting", async (t) => {
  const notices: string[] = [];
  const { model } = scripted(t, { onNotice: (notice) => notices.push(notice) });
  assert.equal(await ask(model, `${READ}\n${RUN}`), "allow_once \n\nreject_once ");
  assert.match(notices.join(), /allowCommand: \["make"\]/);
});

test("the settings widen the policy, or make a refusal fail", async (t) => {
  for (const settings of [{ permissionMode: "approve-all" as const }, { allowCommand: ["make"] }]) {
    assert.equal(await ask(scripted(t, settings).model, RUN), "allow_once ");
  }
  const { model } = scripted(t, { nonInteractivePermissions: "fail" });
  await assert.rejects(ask(model, RUN), { code: "permission_refused" });
});

test("the callback decides, or leaves it to the policy", async (t) => {
  const asked: AcpLlmPermissionRequest[] = [];
  const { model } = scripted(t, {
    onPermissionRequest(request) {
      asked.push(request);
      return request.inferredKind === "execute" ? { outcome: "allow_once" } : undefined;
    },
  });
  assert.equal(await ask(model, `${RUN}\n${READ}`), "allow_once \n\nallow_once ");
  assert.partialDeepStrictEqual(asked, [
    { approvedByPolicy: false, raw: { toolCall: { title: "Do it", input: { command: "make" } } } },
    { approvedByPolicy: true, inferredKind: "read" },
  ]);
});

test("a callback that throws, or returns no decision that is known, refuses", async (t) => {
  t.mock.method(process, "emitWarning", () => {});
  for (const callback of [() => assert.fail(), () => false, () => ({ outcome: "yes" })]) {
    const { model } = scripted(t, { onPermissionRequest: callback as never });
    assert.equal(await ask(model, READ), "reject_once ");
  }
});

test("a runtime's callback serves its providers", async (t) => {
  const onPermissionRequest = () => ({ outcome: "allow_once" }) as const;
  const runtime = new AcpLlmRuntime({ binary: BINARY, onPermissionRequest });
  assert.equal(await ask(scripted(t, { runtime }).model, RUN), "allow_once ");
});

test("cancelling aborts the callback's signal", async (t) => {
  const aborted = Promise.withResolvers<undefined>();
  const { provider, model } = scripted(t, {
    onPermissionRequest(_request, { signal }) {
      signal.onabort = () => aborted.resolve(undefined);
      void provider.cancel();
      return aborted.promise;
    },
  });
  assert.equal((await generateText({ model, prompt: RUN })).rawFinishReason, "cancelled");
  await aborted.promise;
});

/** Runs a script up to its approval request, and gives the messages that answer it. */
async function untilApproval(model: LanguageModel, script: string, approved: boolean, more = {}) {
  const messages: ModelMessage[] = [{ role: "user", content: script }];
  const first = await generateText({ model, messages });
  const request = first.content.find((part) => part.type === "tool-approval-request");
  assert.ok(request);
  assert.deepEqual(request.toolCall.input, { command: "make" });
  const { approvalId } = request;
  messages.push(...first.responseMessages, {
    role: "tool",
    content: [
      { type: "tool-approval-response", approvalId, approved, providerExecuted: true, ...more },
    ],
  });
  return messages;
}

for (const sessionMode of ["persistent", "oneshot"] as const) {
  for (const approved of [true, false]) {
    test(`a ${sessionMode} turn goes on after an approval of ${approved}`, async (t) => {
      const { model, received } = scripted(t, { sessionMode, requestApproval: true });
      const script = `${READ}\n${RUN}\n${approved ? RAN : ""}`;
      const messages = await untilApproval(model, script, approved);
      const second = await generateText({ model, messages });
      assert.equal(second.text.trim().split(/\s+/).at(-1), approved ? "allow_once" : "reject_once");
      assert.deepEqual(
        second.toolResults.map(({ output }) => output),
        approved ? ["made"] : [],
      );
      assert.equal(received("session/prompt").length, 1);

      messages.push(...second.responseMessages, { role: "user", content: "Thanks" });
      const { finalStep } = await generateText({ model, messages });
      assert.equal(finalStep.providerMetadata?.["acp-llm"]?.continuity, "reused");
    });
  }

  test(`a new message ends a ${sessionMode} turn that waits for approval`, async (t) => {
    const { model, received } = scripted(t, { sessionMode, requestApproval: true });
    const messages = await untilApproval(model, RUN, true);
    const other: ModelMessage = { role: "user", content: "@@echo other" };
    const { text } = await generateText({ model, messages: [...messages.slice(0, -1), other] });
    assert.equal(text, "other");
    assert.equal(received("session/cancel").length, 1);
    await assert.rejects(generateText({ model, messages }), /no turn waits for this tool approval/);
  });
}

function noticesOf({ finalStep }: Pick<Awaited<ReturnType<typeof generateText>>, "finalStep">) {
  return String(finalStep.providerMetadata?.["acp-llm"]?.notices);
}

test("an approval with a message after it is refused, and can be sent again", async (t) => {
  const { model } = scripted(t, { requestApproval: true });
  const messages = await untilApproval(model, RUN, true);
  const more: ModelMessage[] = [...messages, { role: "user", content: "And hurry" }];
  await assert.rejects(generateText({ model, messages: more }), /send the approval alone/);
  assert.match((await generateText({ model, messages })).text, /allow_once/);
  assert.match(noticesOf(await generateText({ model, messages: more })), /had no effect/);
});

for (const approved of [true, false]) {
  test(`an approval of ${approved} without providerExecuted is an error`, async (t) => {
    const { model, received } = scripted(t, { requestApproval: true });
    const messages = await untilApproval(model, RUN, approved, { providerExecuted: undefined });
    await assert.rejects(generateText({ model, messages }), /providerExecuted: true/);
    assert.equal(received("session/cancel").length, 0);
  });
}

test("a notice says that a denial's reason is not passed on", async (t) => {
  const { model } = scripted(t, { requestApproval: true });
  const messages = await untilApproval(model, RUN, false, { reason: "Too slow" });
  assert.match(noticesOf(await generateText({ model, messages })), /`reason`.*did not reach/);
});

test("another provider can answer an approval, or move its session on", async (t) => {
  for (const sessionKey of ["shared", undefined]) {
    const settings = { requestApproval: true, sessionKey, stateDir: folder(), cwd: folder() };
    const [first, { model }] = [scripted(t, settings), scripted(t, settings)];
    const messages = await untilApproval(first.model, RUN, true);
    assert.match((await generateText({ model, messages })).text, /allow_once/);

    await untilApproval(first.model, RUN, true);
    const next = await generateText({ model, prompt: RUN });
    assert.equal(next.finishReason, "tool-calls");
    assert.match(noticesOf(next), /waited for a tool approval was cancelled/);
  }
});

test("a waiting approval outlasts calls on other sessions", async (t) => {
  const settings = { requestApproval: true, sessionKey: "a", stateDir: folder() };
  const { model } = scripted(t, settings);
  const messages = await untilApproval(model, RUN, true);
  for (const other of [
    { sessionKey: "b" },
    { stateDir: folder() },
    { sessionMode: "oneshot" as const },
  ]) {
    await ask(scripted(t, { ...settings, ...other }).model, "Hi");
  }
  assert.match((await generateText({ model, messages })).text, /allow_once/);
});

test("an approval makes the round trip through a chat's UI messages", async (t) => {
  const { model } = scripted(t, { requestApproval: true });
  const user: UIMessage = {
    id: "u",
    role: "user",
    parts: [{ type: "text", text: `${RUN}\n${RAN}` }],
  };
  async function reply(message?: UIMessage): Promise<UIMessage> {
    const messages = await convertToModelMessages(message ? [user, message] : [user]);
    const stream = toUIMessageStream({ stream: streamText({ model, messages }).stream });
    const states = readUIMessageStream({ message, stream, terminateOnError: true });
    let last = user;
    for await (const state of states) last = state;
    return last;
  }
  const first = await reply();
  const use = first.parts.find((part) => part.type === "dynamic-tool");
  assert.equal(use?.state, "approval-requested");
  Object.assign(use, {
    state: "approval-responded",
    approval: { ...use.approval, approved: true },
  });
  const uses = (await reply(first)).parts.filter((part) => part.type === "dynamic-tool");
  assert.equal(uses.length, 1);
  assert.partialDeepStrictEqual(uses[0], { state: "output-available", output: "made" });
});

test("a request that follows one of the caller's tools reaches the callback", async (t) => {
  const { model } = scripted(t, { onPermissionRequest: () => ({ outcome: "allow_once" }) });
  const tools = { ping: tool({ inputSchema: z.object({}), execute: () => "pong" }) };
  const prompt = `@@tool ping {}\n${RUN}`;
  const { text } = await generateText({ model, prompt, tools, stopWhen: isStepCount(3) });
  assert.match(text, /allow_once/);
});
