// An MCP server on stdio that passes each message on to the one on loopback.
const { request } = require("node:http");
const { createInterface } = require("node:readline");

/** @type {{ url: string, headers?: Record<string, string> }} */
const target = JSON.parse(process.env.TARGET ?? "");

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (message) => {
    request(target.url, { method: "POST", headers: headersFor(message) }, passOn).end(message);
  });

/** @param {string} message */
function headersFor(message) {
  // Over HTTP, these parts of a message are repeated in its headers.
  const { method, params } = JSON.parse(message);
  const repeated = Object.entries({
    "mcp-protocol-version": params?._meta?.["io.modelcontextprotocol/protocolVersion"],
    "mcp-method": method,
    "mcp-name": params?.name,
  });
  return {
    ...target.headers,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...Object.fromEntries(repeated.filter(([, value]) => value)),
  };
}

/** @param {import("node:http").IncomingMessage} reply */
function passOn(reply) {
  createInterface({ input: reply }).on("line", (line) => {
    const json = /^(?:data: ?)?(\{.*)/s.exec(line)?.[1];
    if (json) process.stdout.write(`${json}\n`);
  });
}
