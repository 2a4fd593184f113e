// Reads along in the model's streams, and tells acp-llm how each has ended.
const ENDING =
  /"(?:finish_reason|stop_reason|finishReason|reason)":\s*"(\w+)"|"type":\s*"response\.(completed)"/g;
const fetchFromNetwork = globalThis.fetch;
const write = process.stdout.write.bind(process.stdout);
/** @type {Map<string, string>} */
const endings = new Map();
/** @type {string | undefined} */
let latestSession;

/**
 * @param {string} sessionId
 * @param {"call" | "reply"} before
 */
function report(sessionId, before) {
  const params = { sessionId, ending: endings.get(sessionId), before };
  if (params.ending)
    write(`${JSON.stringify({ jsonrpc: "2.0", method: "_acp-llm/stream", params })}\n`);
}

/**
 * The session whose model is called. A request that names none is from a process with only one.
 * @param {unknown} body
 * @returns {string | undefined}
 */
function sessionOf(body) {
  try {
    const request = JSON.parse(String(body));
    if (!(request.messages ?? request.input ?? request.contents)) return undefined;
    return process.env.ACP_LLM_ONE_SESSION
      ? latestSession
      : (request.prompt_cache_key ?? request.metadata?.user_id);
  } catch {
    return undefined;
  }
}

/** @param {string} reason */
function endingOf(reason) {
  if (/^(length|max_(output_)?tokens)$/i.test(reason)) return "limit";
  return /^(content_filter|refusal|safety|prohibited_content|recitation)$/i.test(reason)
    ? "filter"
    : "whole";
}

/** @type {typeof fetch} */
const watchedFetch = async (resource, options) => {
  const session = sessionOf(options?.body);
  if (session) {
    report(session, "call");
    endings.delete(session);
  }
  const reply = await fetchFromNetwork(resource, options);
  const isStream = reply.headers.get("content-type")?.includes("event-stream");
  if (!session || !reply.ok || !isStream || !reply.body) return reply;
  const decoder = new TextDecoder();
  let rest = "";
  endings.set(session, "broken");
  const readAlong = new TransformStream({
    transform(bytes, stream) {
      const text = rest + decoder.decode(bytes, { stream: true });
      rest = text.slice(-80);
      for (const [, reason] of text.matchAll(ENDING)) endings.set(session, endingOf(reason));
      stream.enqueue(bytes);
    },
  });
  return new Response(reply.body.pipeThrough(readAlong), reply);
};
globalThis.fetch = Object.assign(watchedFetch, fetchFromNetwork);

/** @type {(frame: string | Uint8Array, ...others: never[]) => boolean} */
const watchedWrite = (frame, ...others) => {
  const start = Buffer.from(frame.slice(0, 200)).toString();
  latestSession = /"sessionId":"([^"]+)"/.exec(start)?.[1] ?? latestSession;
  // A reply does not name its session, so each that has something to tell is told.
  if (/"result":\{"stopReason"/.test(start)) {
    for (const [session, ending] of endings) {
      if (ending === "whole") endings.delete(session);
      else report(session, "reply");
    }
  }
  return write(frame, ...others);
};
Object.assign(process.stdout, { write: watchedWrite });
