// OpenCode's ACP side does not say why the model stopped. It fetches that from its own server
// at the end of each turn, and this reads along.
import { writeFileSync } from "node:fs";

const fetchFromNetwork = globalThis.fetch;

/** @param {Response} reply */
async function report(reply) {
  const { sessionID: sessionId, finish } = JSON.parse(await reply.text()).at(-1).info;
  const notification = { jsonrpc: "2.0", method: "_acp-llm/finish", params: { sessionId, finish } };
  process.stdout.write(`${JSON.stringify(notification)}\n`);
}

/** @type {typeof fetch} */
const readAlong = async (request, ...options) => {
  const reply = await fetchFromNetwork(request, ...options);
  const { method, url } = /** @type {Request} */ (request);
  if (method === "GET" && /\/session\/ses_\w+\/message\?/.test(url)) {
    await report(reply.clone()).catch(() => {});
  }
  return reply;
};
globalThis.fetch = Object.assign(readAlong, fetchFromNetwork);

// The commands that it runs are not to load this.
delete process.env.BUN_INSPECT_PRELOAD;
writeFileSync(new URL("script-loaded", import.meta.url), "");
