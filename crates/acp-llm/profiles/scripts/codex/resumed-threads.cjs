// A resumed thread has no raw events, so losses are looked for in what a turn adds to its record.
const { readFileSync, statSync } = require("node:fs");
const { aroundSpawn, parseJson } = require("../node/shared.cjs");
const { changeOutput, changeThreadRequests } = require("./app-server.cjs");
const { reportLoss } = require("./losses.cjs");

/** The ids of the requests to resume that have no reply yet. */
const resumptions = new Set();
/**
 * Each thread's record, and how many of its bytes have been checked.
 * @type {Map<string, { file: string, checked: number }>}
 */
const records = new Map();

aroundSpawn("app-server", (start, args, options) => {
  const codex = start(args, options);
  changeThreadRequests(codex, ({ id, method }) => {
    if (method !== "thread/start") resumptions.add(id);
  });
  changeOutput(codex, (line) => {
    try {
      if (resumptions.size > 0 || records.size > 0) follow(line);
    } catch {
      // The resumption has failed, or the thread has no record.
    }
    return [line];
  });
  return codex;
});

/** @param {string} line */
function follow(line) {
  if (!/^\{("id":|"method":"turn\/completed")/.test(line)) return;
  const { id, method, params, result } = JSON.parse(line);
  if (method === "turn/completed") {
    checkRecord(params.threadId);
  } else if (!method && resumptions.delete(id)) {
    const file = result.thread.path;
    records.set(result.thread.id, { file, checked: statSync(file).size });
  }
}

/** @param {string} threadId */
function checkRecord(threadId) {
  const record = records.get(threadId);
  if (!record) return;
  const all = readFileSync(record.file);
  for (const entry of all.subarray(record.checked).toString().split("\n").map(parseJson)) {
    if (entry?.type === "response_item") reportLoss(threadId, entry.payload);
  }
  record.checked = all.length;
}
