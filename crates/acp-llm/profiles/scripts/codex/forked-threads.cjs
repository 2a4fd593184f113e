// A fork that is kept in memory has neither raw events nor a record, so nothing would show what
// Codex leaves out of it. It therefore counts as lost once it meets anything that could be left out.
const { aroundSpawn, changeInput, notify, parseJson } = require("../node/shared.cjs");
const { changeOutput } = require("./app-server.cjs");

const TAG = "oai-mem-citation";
const NO_THREAD = "00000000-0000-7000-8000-000000000000";

/** The ids of the requests to fork that have no reply yet. */
const forkings = new Set();
const forks = new Set();
/** The threads whose model has read the tag, and so may write it. */
const tagged = new Set();

aroundSpawn("app-server", (start, args, options) => {
  const codex = start(args, options);
  if (!process.env.ACP_LLM_HISTORY) return codex;
  changeInput(codex, refuseIfUnsafe);
  changeOutput(codex, (line) => {
    follow(line);
    return [line];
  });
  return codex;
});

/** @param {string} line */
function refuseIfUnsafe(line) {
  const method = /^\{"id":[^,]*,"method":"(thread\/fork|turn\/start|turn\/steer)"/.exec(line)?.[1];
  const hasTag = line.includes(TAG);
  if (!method || (method !== "thread/fork" && !hasTag && forks.size === 0)) return undefined;
  const request = JSON.parse(line);
  const { threadId, input = [] } = request.params;
  if (hasTag) tagged.add(threadId);
  const isFork = method === "thread/fork" || forks.has(threadId);
  const hasImage = input.some((/** @type {{ type: string }} */ part) => /image/i.test(part.type));
  if (isFork && (hasImage || tagged.has(threadId))) request.params.threadId = NO_THREAD;
  else if (method === "thread/fork") forkings.add(request.id);
  return request;
}

/** @param {string} line */
function follow(line) {
  if (forkings.size > 0 && line.startsWith('{"id":')) {
    const { id, method, result } = parseJson(line) ?? {};
    if (!method && forkings.delete(id) && result) forks.add(result.thread.id);
  } else if (line.startsWith('{"method":"item/completed"') && line.includes(TAG)) {
    const sessionId = parseJson(line)?.params.threadId;
    tagged.add(sessionId);
    const words = `it may remove an <${TAG}> element from the answer; ask again`;
    if (forks.has(sessionId)) notify("_acp-llm/loss", { sessionId, words });
  }
}
