// The messages between the adapter and Codex's app-server, one to a line.
const { Transform } = require("node:stream");
const { changeInput } = require("../node/shared.cjs");

/**
 * @typedef {import("node:child_process").ChildProcess} Child
 * @typedef {{ url?: string, http_headers?: object } & Record<string, unknown>} Server
 * @typedef {{ experimentalRawEvents?: boolean, config?: { mcp_servers?: Record<string, Server> } }} ThreadParams
 */

/**
 * Lets `change` alter each request that starts, resumes or forks a thread.
 * @param {Child} codex
 * @param {(request: { id: unknown, method: string, params: ThreadParams }) => void} change
 */
function changeThreadRequests(codex, change) {
  changeInput(codex, (line) => {
    if (!/^\{"id":[^,]*,"method":"thread\/(start|resume|fork)"/.test(line)) return undefined;
    const request = JSON.parse(line);
    change(request);
    return request;
  });
}

/**
 * Swaps each line from Codex for those that `change` returns.
 * @param {Child} codex
 * @param {(line: string) => string[]} change
 */
function changeOutput(codex, change) {
  /** @type {Buffer[]} */
  let unfinished = [];
  const changed = new Transform({
    /** @param {Buffer} bytes */
    transform(bytes, _, done) {
      const end = bytes.lastIndexOf("\n");
      if (end < 0) {
        unfinished.push(bytes);
        return done();
      }
      const text = Buffer.concat([...unfinished, bytes.subarray(0, end)]).toString();
      unfinished = [bytes.subarray(end + 1)];
      const lines = text.split("\n").flatMap(change);
      done(null, lines.map((line) => `${line}\n`).join(""));
    },
    flush: (done) => done(null, Buffer.concat(unfinished)),
  });
  if (codex.stdout) codex.stdout = codex.stdout.pipe(changed);
}

module.exports = { changeOutput, changeThreadRequests };
