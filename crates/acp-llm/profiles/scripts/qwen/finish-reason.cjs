// With any provider, Qwen would end a filtered answer as if it were whole. It would also close the
// arguments of a call that the output limit has cut, and make that call.
const { whenDefined } = require("./bundle.cjs");

/**
 * @typedef {{ text?: string, functionCall?: object }} Part
 * @typedef {{ candidates?: { content?: { parts?: Part[] }, finishReason?: string }[] }} Chunk
 * @typedef {(model: string, chunks: AsyncIterable<Chunk>, ...rest: unknown[]) => unknown} Read
 */

whenDefined("LlmChat", (/** @type {{ prototype: { processStreamResponse: Read } }} */ chat) => {
  const read = chat.prototype.processStreamResponse;
  chat.prototype.processStreamResponse = function (model, chunks, ...rest) {
    return read.call(this, model, withTrueEnding(chunks), ...rest);
  };
});

/**
 * Holds calls back until it is known how the answer ends.
 * @param {AsyncIterable<Chunk>} chunks
 */
async function* withTrueEnding(chunks) {
  const held = [];
  for await (const chunk of chunks) {
    const { content, finishReason = "" } = chunk.candidates?.[0] ?? {};
    held.push(chunk);
    if (/^(SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII)$/.test(finishReason)) {
      if (content?.parts?.some(({ text }) => text)) yield withoutCalls(chunk);
      throw new Error("acp-llm: content_filter");
    }
    if (finishReason === "MAX_TOKENS") held.forEach(withoutCalls);
    if (finishReason || !held[0].candidates?.[0]?.content?.parts?.some(isCall)) {
      yield* held.splice(0);
    }
  }
}

/** @param {Part} part */
const isCall = (part) => part.functionCall;

/** @param {Chunk} chunk */
function withoutCalls(chunk) {
  const content = chunk.candidates?.[0]?.content;
  if (content?.parts) content.parts = content.parts.filter((part) => !isCall(part));
  return chunk;
}
