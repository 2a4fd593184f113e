// The messages between the adapter and Codex's app-server, one to a line.
const { changeInput, lineChanger } = require("../node/shared.cjs");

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
  if (codex.stdout) codex.stdout = codex.stdout.pipe(lineChanger(change));
}

module.exports = { changeOutput, changeThreadRequests };
