// Gemini ends a turn in the same way whatever stopped its model. This reads the reason from the
// model's stream, and if that is no ordinary end, adds a thought that names it.
const { Readable } = require("node:stream");

/**
 * Passes a stream of events on, and then the thought that says how it ended.
 * @param {AsyncIterable<Uint8Array>} stream
 * @param {(start: string, end: string) => boolean} wantsThought
 * @param {(event: object) => object} wrap
 */
async function* withEnding(stream, wantsThought, wrap) {
  let [start, recent, reason] = ["", "", "the stream ended early"];
  for await (const bytes of stream) {
    recent = recent.slice(-64) + Buffer.from(bytes).toString("latin1");
    start ||= recent;
    reason = /"finishReason": *"(\w+)"/.exec(recent)?.[1] ?? reason;
    yield bytes;
  }
  if (reason === "STOP" || !wantsThought(start, recent)) return;
  const parts = [{ thought: true, text: `**acp-llm** ${reason}` }];
  const event = wrap({ candidates: [{ content: { role: "model", parts } }] });
  yield Buffer.from(`\n\ndata: ${JSON.stringify(event)}\n\n`);
}

// With a key, it uses fetch. It notices by itself if that stream ends inside an event.
const fetchFromNetwork = globalThis.fetch;
globalThis.fetch = async (address, ...options) => {
  const reply = await fetchFromNetwork(address, ...options);
  const url = typeof address === "object" && "url" in address ? address.url : String(address);
  if (!reply.ok || !reply.body || !url.includes(":streamGenerateContent")) return reply;
  const events = withEnding(
    reply.body,
    (_, end) => /\n\r?\n$/.test(end),
    (event) => event,
  );
  return new Response(ReadableStream.from(events), reply);
};

// With a Google login, it gives the body of the reply to Readable.from.
const { from } = Readable;
Readable.from = (source, ...options) => {
  if (!(source instanceof Readable) || source.readableObjectMode) return from(source, ...options);
  const events = withEnding(
    source,
    (start) => /^data: \{\s*"response"/.test(start),
    (response) => ({ response }),
  );
  return from(events, ...options);
};
