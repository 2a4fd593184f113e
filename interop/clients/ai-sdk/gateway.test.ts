import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import {
  generateText,
  isStepCount,
  type LanguageModel,
  type LanguageModelUsage,
  type ModelMessage,
  Output,
  streamText,
  tool,
} from "ai";
import { z } from "zod";
import { type Backend, backends, connection, stopsWorking } from "./backends.ts";

const compatible = createOpenAICompatible({
  name: "acp-llm",
  supportsStructuredOutputs: true,
  ...connection,
});
const openai = createOpenAI(connection);

type Request = Parameters<typeof generateText>[0] & Parameters<typeof streamText>[0];

/** The same request, made in the SDK's two ways. A retry would hide a failure. */
const calls = {
  generateText: (request: Request) => generateText({ maxRetries: 0, ...request }),
  async streamText(request: Request) {
    const result = streamText({ maxRetries: 0, ...request });
    for await (const part of result.stream) {
      if (part.type === "error") throw part.error;
    }
    return result;
  },
};

const add = tool({
  inputSchema: z.object({ a: z.number(), b: z.number() }),
  execute: ({ a, b }) => a + b,
});
const city = Output.object({ schema: z.object({ name: z.string(), country: z.string() }) });
const paris = { name: "Paris", country: "France" };
const patience = { timeout: 180_000 };

function assertUsage(usage: LanguageModelUsage, backend: Backend) {
  assert.deepEqual(
    [usage.inputTokens, usage.inputTokenDetails.cacheReadTokens, usage.outputTokens],
    [backend.input_tokens, backend.cached_tokens, backend.output_tokens],
  );
}

function behavesAsAModel(model: LanguageModel, backend: Backend) {
  for (const [name, call] of Object.entries(calls)) {
    test(`${name} gives text, a reasoning part and usage`, patience, async () => {
      const result = await call({ model, prompt: "@@think Let me see.\n@@echo Hello there" });
      const step = await result.finalStep;
      assert.deepEqual(
        step.content.map((part) => [part.type, "text" in part && part.text.trim()]),
        [
          ["reasoning", "Let me see."],
          ["text", "Hello there"],
        ],
      );
      assert.equal(step.finishReason, "stop");
      assertUsage(step.usage, backend);
    });

    test(`${name} runs a tool loop of three steps`, patience, async () => {
      const prompt =
        '@@think Sums.\n@@tool add {"a":1,"b":2}\n@@tool add {"a":3,"b":4}\n@@then add {"a":3,"b":7}';
      const result = await call({ model, prompt, tools: { add }, stopWhen: isStepCount(9) });
      const results = (await result.steps).flatMap((step) => step.toolResults);
      assert.deepEqual(new Set(results.map((result) => result.output)), new Set([3, 7, 10]));
      // Codex puts lines of its own before a result.
      assert.match(await result.text, /^RESULT (.*\n)*10$/);
    });
  }

  test("an echoed answer finds its session", patience, async () => {
    const messages: ModelMessage[] = [
      { role: "user", content: "@@think Hmm.\n@@echo first\n@@next echo second" },
    ];
    const first = await calls.streamText({ model, messages });
    messages.push(...(await first.responseMessages), { role: "user", content: "On." });
    assert.equal((await calls.generateText({ model, messages })).text, "second");
  });

  test("an object is generated", patience, async () => {
    const result = await generateText({ model, prompt: "Describe Paris.", output: city });
    assert.deepEqual(result.output, paris);
  });

  test("an object is streamed in growing parts", patience, async () => {
    const result = streamText({ model, prompt: "Describe Paris.", output: city });
    const parts = [];
    for await (const part of result.partialOutputStream) parts.push(part);
    assert.deepEqual([parts[0], parts.at(-1)], [{ name: "Paris" }, paris]);
    assert.deepEqual(await result.output, paris);
  });

  test("an abort stops the agent", patience, async ({ signal }) => {
    const [marker, abort] = [randomUUID(), new AbortController()];
    const prompt = `${marker}\n@@slow 6000 100`;
    let last = "";
    for await (const part of streamText({ model, prompt, abortSignal: abort.signal }).stream) {
      if (part.type === "text-delta") abort.abort();
      last = part.type;
    }
    assert.equal(last, "abort");
    await stopsWorking(backend, marker, signal);
  });
}

for (const backend of backends) {
  const prompt = "What is in notes.txt?";

  describe(`@ai-sdk/openai-compatible on ${backend.name}`, () => {
    behavesAsAModel(compatible(backend.name), backend);

    for (const [name, call] of Object.entries(calls)) {
      test(`${name} shows activity as reasoning, not as a call to run`, patience, async () => {
        const result = await call({ model: compatible(backend.in_workspace), prompt });
        const step = await result.finalStep;
        assert.match(step.reasoningText ?? "", /notes\.txt/);
        assert.deepEqual(step.toolCalls, []);
        assert.match(step.text, /^RESULT .*hello/s);
      });
    }
  });

  describe(`@ai-sdk/openai on ${backend.name}`, () => {
    behavesAsAModel(openai(backend.name), backend);

    for (const [name, call] of Object.entries(calls)) {
      test(`${name} shows activity as a call that the provider ran`, patience, async () => {
        const result = await call({ model: openai(backend.in_workspace), prompt });
        const step = await result.finalStep;
        assert.deepEqual(
          step.toolCalls.map((call) => call.providerExecuted),
          [true],
        );
        assert.match(JSON.stringify(step.toolResults[0].output), /hello/);
        assert.match(step.text, /^RESULT .*hello/s);
        assert.equal(step.finishReason, "stop");
      });
    }
  });
}
