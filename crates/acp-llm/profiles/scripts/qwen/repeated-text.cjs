// If a piece of a Chat Completions stream begins with all the text so far, as "12" does after "1",
// Qwen takes the provider for one that repeats the text in each piece. Only the next piece can
// tell. If that is not so, this gives Qwen the repetition that it expects.
const { parseJson } = require("../node/shared.cjs");

/**
 * @typedef {object} Answer
 * @property {string} text All the pieces so far.
 * @property {string} [doubtful] A piece that is held back, as it may be a repetition.
 * @property {"provider" | "us"} [repeatedBy]
 */

const iterate = ReadableStream.prototype[Symbol.asyncIterator];

/**
 * @this {ReadableStream}
 * @param {Parameters<typeof iterate>} options
 */
async function* mendedEvents(...options) {
  const decoder = new TextDecoder();
  /** @type {Answer} */
  const answer = { text: "" };
  /** @type {boolean | undefined} */
  let isEvents;
  let rest = "";
  for await (const bytes of iterate.apply(this, options)) {
    isEvents ??=
      bytes instanceof Uint8Array && /^\s*(data)?:/.test(`${Buffer.from(bytes.subarray(0, 16))}`);
    if (!isEvents) {
      yield bytes;
      continue;
    }
    const lines = (rest + decoder.decode(bytes, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    yield Buffer.from(lines.map((line) => `${mendLine(answer, line)}\n`).join(""));
  }
  if (rest) yield Buffer.from(mendLine(answer, rest));
}
Object.assign(ReadableStream.prototype, { [Symbol.asyncIterator]: mendedEvents });

/**
 * @param {Answer} answer
 * @param {string} line
 */
function mendLine(answer, line) {
  const event = line.startsWith("data:") && parseJson(line.slice(5));
  const choice = event?.choices?.[0];
  if (!choice) return line;
  choice.delta ??= {};
  mendPiece(answer, choice.delta, Boolean(choice.finish_reason));
  return `data: ${JSON.stringify(event)}`;
}

/**
 * @param {Answer} answer
 * @param {{ content?: unknown }} delta
 * @param {boolean} hasEnded
 */
function mendPiece(answer, delta, hasEnded) {
  const piece = typeof delta.content === "string" ? delta.content : "";
  if (answer.repeatedBy === "provider" || !(piece || hasEnded)) return;
  const { text, doubtful } = answer;
  answer.text += piece;
  if (doubtful && piece.length > doubtful.length && piece.startsWith(doubtful)) {
    answer.repeatedBy = "provider";
  } else if (doubtful || answer.repeatedBy === "us") {
    answer.doubtful = undefined;
    answer.repeatedBy = "us";
    delta.content = answer.text;
  } else if (text && piece.startsWith(text)) {
    answer.doubtful = piece;
    delta.content = hasEnded ? answer.text : "";
  }
}
