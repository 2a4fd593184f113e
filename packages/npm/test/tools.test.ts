import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, isStepCount, type ModelMessage, streamText, tool } from "ai";
import { z } from "zod";
import { ask, scripted } from "./support.ts";

const inputSchema = z.object({ a: z.number(), b: z.number() });
const add = tool({ inputSchema, execute: ({ a, b }) => a + b });
const stopWhen = isStepCount(5);

for (const sessionMode of ["persistent", "oneshot"] as const) {
  for (const [name, call] of Object.entries({ generateText, streamText })) {
    test(`${name} runs a ${sessionMode} tool loop in one turn of the agent's`, async (t) => {
      const { model, received } = scripted(t, { sessionMode });
      await ask(model, "Hello");
      const prompt =
        '@@activity\n@@tool add {"a":1,"b":2}\n@@then add {"a":3,"b":4}\n@@tool add {"a":5,"b":6}';
      const result = await call({ model, prompt, tools: { add }, stopWhen });
      assert.equal((await result.text).trim(), "RESULT 7 | 11");
      assert.equal(received("session/prompt").length, 2);
    });
  }
}

test("a tool's failure reaches the agent", async (t) => {
  const execute = (): number => assert.fail("no sums today");
  const tools = { add: tool({ inputSchema, execute }) };
  const prompt = '@@tool add {"a":1,"b":2}';
  const { text } = await generateText({ model: scripted(t).model, prompt, tools, stopWhen });
  assert.match(text, /^RESULT ERROR .*no sums today/);
});

test("the agent's own tool is not taken for a tool of the same name", async (t) => {
  const tools = { read: tool({ inputSchema, execute: (): number => assert.fail("it ran") }) };
  const result = await generateText({ model: scripted(t).model, prompt: "@@activity", tools });
  assert.partialDeepStrictEqual(result.toolCalls, [{ toolName: "agent_read" }]);
  assert.ok(!result.toolCalls[0]?.invalid);
});

test("a required call that the agent does not make is an error", async (t) => {
  const { model } = scripted(t);
  const toolChoice = { type: "tool", toolName: "add" } as const;
  const result = generateText({ model, prompt: "Hi", tools: { add }, toolChoice });
  await assert.rejects(result, { code: "invalid_output" });
});

for (const [approved, answer] of [
  [true, "RESULT 3"],
  [false, "RESULT ERROR The user denied this call."],
] as const) {
  test(`the SDK's approval of the caller's own tool can be ${approved}`, async (t) => {
    const settings = {
      model: scripted(t).model,
      tools: { add },
      toolApproval: { add: "user-approval" },
    } as const;
    const messages: ModelMessage[] = [{ role: "user", content: '@@tool add {"a":1,"b":2}' }];
    const first = await generateText({ ...settings, messages });
    const { approvalId = "" } =
      first.content.find((it) => it.type === "tool-approval-request") ?? {};
    messages.push(...first.responseMessages, {
      role: "tool",
      content: [{ type: "tool-approval-response", approvalId, approved }],
    });
    assert.equal((await generateText({ ...settings, messages })).text, answer);
  });
}
