// Asks for a new thread's raw items, to put back or report what Codex leaves out of them.
const { aroundSpawn, notify, parseJson } = require("../node/shared.cjs");
const { changeOutput, changeThreadRequests } = require("./app-server.cjs");
const { CITATION, OMITTED, reportLoss, textsOf } = require("./losses.cjs");

aroundSpawn("app-server", (start, args, options) => {
  const codex = start(args, options);
  changeThreadRequests(codex, ({ method, params }) => {
    if (method === "thread/start") params.experimentalRawEvents = true;
  });
  changeOutput(codex, mendEvent);
  return codex;
});

/**
 * The end of each thread's last message. It waits for the model's own words, which come next.
 * @type {Map<string, string>}
 */
const endings = new Map();

/** @param {string} line */
function mendEvent(line) {
  const isRaw = line.startsWith('{"method":"rawResponseItem/completed"');
  if (isRaw && line.includes('"type":"function_call"')) tellOfCall(line);
  const isEnding =
    line.startsWith('{"method":"item/completed"') && line.includes('"type":"agentMessage"');
  const mayMatter = isEnding || endings.size > 0 || (isRaw && line.includes(OMITTED));
  if (!mayMatter) return isRaw ? [] : [line];
  const { threadId, item } = parseJson(line)?.params ?? {};
  const ending = endings.get(threadId);
  endings.delete(threadId);
  const lines = ending ? [ending] : [];
  if (isEnding) endings.set(threadId, line);
  else if (!isRaw) lines.push(line);
  else if (item.role === "assistant" && ending) lines.unshift(...restOfMessage(ending, item));
  else reportLoss(threadId, item);
  return lines;
}

/**
 * Only the raw items have the calls in the model's order.
 * @param {string} line
 */
function tellOfCall(line) {
  const { threadId, item } = JSON.parse(line).params;
  if (item.call_id) notify("_acp-llm/call", { sessionId: threadId, id: item.call_id });
}

/**
 * An event with the text that Codex has cut from the end of a message, if it has.
 * @param {string} ending
 * @param {import("./losses.cjs").RawItem} raw
 */
function restOfMessage(ending, raw) {
  const { threadId, turnId, item: shown } = JSON.parse(ending).params;
  const text = textsOf(raw).join("");
  if (!text.includes(CITATION) || text === shown.text) return [];
  if (!text.startsWith(shown.text)) {
    reportLoss(threadId, raw);
    return [];
  }
  const params = { threadId, turnId, itemId: shown.id, delta: text.slice(shown.text.length) };
  return [JSON.stringify({ method: "item/agentMessage/delta", params })];
}
