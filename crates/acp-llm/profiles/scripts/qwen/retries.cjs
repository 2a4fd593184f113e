// Only Qwen's debug log tells that it has called its model again. This takes the place of that
// log's file, and sends the lines about retries as notifications. It keeps none of the others.
const files = require("node:fs/promises");
const { notify } = require("../node/shared.cjs");

const BEGINNINGS = [
  "(?:Invalid|Server|Transport) stream",
  "Rate limit retry",
  "Attempt \\d+ failed with status",
  "Output (?:still )?truncated",
  "Recovery attempt",
  "Context length exceeded",
  "Request body rejected",
  "clear after (?:auto )?tryCompress",
];
const RETRY = new RegExp(`^[^\\n]*?\\] ((?:${BEGINNINGS.join("|")})[^\\n]*)`);

const { appendFile } = files;
files.appendFile = async (path, entry, ...options) => {
  const sessionId = /[\\/]debug[\\/]([^\\/]+)\.txt$/.exec(String(path))?.[1];
  if (!sessionId) return appendFile(path, entry, ...options);
  const line = RETRY.exec(String(entry))?.[1];
  const status = /(?:statusCode\W+|with status )(\d+)/.exec(String(entry))?.[1] ?? 429;
  if (line) notify("_acp-llm/log", { sessionId, line, cause: `status ${status}` });
};
