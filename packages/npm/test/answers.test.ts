import assert from "node:assert/strict";
import { test } from "node:test";
import { createProviderRegistry, generateText, Output, streamText } from "ai";
import { z } from "zod";
import { ask, scripted, update } from "./support.ts";

test("an answer has its text, usage and metadata, and no warning", async (t) => {
  const result = await generateText({ model: scripted(t).model, prompt: "@@echo héllo 😀" });
  assert.equal(result.text, "héllo 😀");
  assert.equal(result.finishReason, "stop");
  assert.deepEqual(result.warnings, []);
  const { inputTokens, outputTokens, totalTokens, inputTokenDetails } = result.usage;
  assert.deepEqual([inputTokens, outputTokens, totalTokens], [11, 7, 18]);
  assert.deepEqual([inputTokenDetails.cacheReadTokens, inputTokenDetails.noCacheTokens], [3, 8]);
  assert.equal(result.finalStep.response.modelId, "small");
  assert.equal(result.finalStep.providerMetadata?.["acp-llm"]?.agent, "mock");
});

test("counts that the agent does not give are undefined", async (t) => {
  const { model } = scripted(t, {}, ["--usage", "none"]);
  const { usage } = await generateText({ model, prompt: "Hi" });
  assert.deepEqual([usage.inputTokens, usage.outputTokens], [undefined, undefined]);
});

test("a plan is a reasoning block that leaves a thought open", async (t) => {
  const prompt = "@@think one\n@@plan\n@@think two\n@@echo done";
  const result = streamText({ model: scripted(t).model, prompt });
  const blocks = (await result.content).map((part) => [part.type, "text" in part && part.text]);
  const plan =
    "[Plan]\n- [completed] Read the code\n- [in_progress] Write the fix\n- [pending] Run the tests";
  assert.deepEqual(blocks, [
    ["reasoning", "onetwo"],
    ["reasoning", plan],
    ["text", "done"],
  ]);
});

for (const [name, call] of Object.entries({ generateText, streamText })) {
  test(`${name} has activity as provider-executed parts, with input and output apart`, async (t) => {
    const use = { toolCallId: "a", title: "List", kind: "execute" };
    const prompt = [
      "@@chunk before",
      update({ sessionUpdate: "tool_call", ...use, status: "pending" }),
      update({ sessionUpdate: "tool_call_update", toolCallId: "a", rawInput: { command: "ls" } }),
      update({ sessionUpdate: "tool_call_update", ...use, status: "completed", rawOutput: [1] }),
      update({ sessionUpdate: "tool_call", toolCallId: "b", title: "x", status: "failed" }),
      "@@chunk after",
    ].join("\n");
    const content = await (await call({ model: scripted(t).model, prompt })).content;
    const types = ["text", "tool-call", "tool-result", "tool-call", "tool-error", "text"];
    assert.deepEqual(
      content.map(({ type }) => type),
      types,
    );
    assert.partialDeepStrictEqual(content[2], {
      toolName: "execute",
      input: { command: "ls" },
      output: [1],
      providerExecuted: true,
      providerMetadata: { "acp-llm": { title: "List", kind: "execute" } },
    });
  });
}

test("a long stream arrives whole, while a stream that nobody reads waits", async (t) => {
  const { model } = scripted(t, { sessionMode: "oneshot" });
  const prompt = [{ role: "user" as const, content: [{ type: "text" as const, text: "" }] }];
  prompt[0]?.content.push({ type: "text", text: "@@chunks 3000 1000" });
  const unread = await model.doStream({ prompt });
  const text = await streamText({ model, prompt: "@@chunks 3000 1000" }).text;
  assert.equal(text.length, 3_000_000);
  let length = 0;
  for await (const part of unread.stream)
    if (part.type === "text-delta") length += part.delta.length;
  assert.equal(length, 3_000_000);
});

test("an object that does not fit its schema is asked for again", async (t) => {
  const { output } = await generateText({
    model: scripted(t).model,
    output: Output.object({ schema: z.object({ n: z.number() }) }),
    prompt: '@@echo {"n": "one"}\n@@next echo "```json\\n{\\"n\\": 1}\\n```"',
  });
  assert.deepEqual(output, { n: 1 });
});

test("images and files reach the agent", async (t) => {
  const { model, received } = scripted(t);
  const png = Buffer.from("89504e470d0a1a0a00", "hex");
  const content = [
    { type: "text", text: "Look" },
    { type: "file", mediaType: "image", data: png },
    { type: "file", mediaType: "application/pdf", data: Buffer.from("%PDF"), filename: "a.pdf" },
    { type: "file", mediaType: "text", data: { type: "text", text: "my notes" } },
  ] as const;
  await generateText({ model, messages: [{ role: "user", content: [...content] }] });
  const { prompt } = received("session/prompt")[0].params;
  assert.partialDeepStrictEqual(prompt, [
    { type: "image", mimeType: "image/png", data: png.toString("base64") },
    { type: "resource", resource: { blob: btoa("%PDF") } },
  ]);
  assert.match(JSON.stringify(prompt), /my notes/);
});

test("limits end the answer, and settings that no agent has are warnings", async (t) => {
  const { model } = scripted(t);
  const cut = await generateText({ model, prompt: "@@echo a b c d", maxOutputTokens: 2 });
  assert.deepEqual([cut.text.trim(), cut.finishReason], ["a b", "length"]);
  const stopped = await generateText({ model, prompt: "@@echo a;b", stopSequences: [";"] });
  assert.deepEqual([stopped.text, stopped.finishReason], ["a", "stop"]);
  const { warnings } = await model.doGenerate({
    prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }],
    temperature: 0,
  });
  assert.deepEqual(warnings, [{ type: "unsupported", feature: "temperature" }]);
});

test("it is a provider for the SDK's registry", async (t) => {
  const registry = createProviderRegistry({ acp: scripted(t).provider });
  assert.match(await ask(registry.languageModel("acp:large"), "@@state"), /"model":"large"/);
});
