// A NO_PROXY in Codex's .env file outranks ours, and its proxy cannot reach the caller's tools.
// They are then reached through a pipe instead.
const { readFileSync } = require("node:fs");
const { homedir } = require("node:os");
const path = require("node:path");
const { LOOPBACK, aroundSpawn } = require("../node/shared.cjs");
const { changeThreadRequests } = require("./app-server.cjs");

aroundSpawn("app-server", (start, args, options) => {
  const env = { ...(options.env ?? process.env) };
  if (!hasOwnList(env)) return start(args, options);
  // Ours would outrank a list that is spelt no_proxy.
  if (env.NO_PROXY === LOOPBACK) delete env.NO_PROXY;
  const codex = start(args, { ...options, env });
  changeThreadRequests(codex, ({ params }) => {
    const servers = params.config?.mcp_servers;
    if (servers?.caller?.url) servers.caller = throughRelay(servers.caller);
  });
  return codex;
});

/** @param {NodeJS.ProcessEnv} env */
function hasOwnList(env) {
  const file = path.join(env.CODEX_HOME || path.join(homedir(), ".codex"), ".env");
  try {
    return /^\s*(export\s+)?no_proxy\s*=/im.test(readFileSync(file, "utf8"));
  } catch {
    return false;
  }
}

/** @param {import("./app-server.cjs").Server} server */
function throughRelay({ url, http_headers: headers, ...others }) {
  const env = { TARGET: JSON.stringify({ url, headers }) };
  return { ...others, command: process.execPath, args: [path.join(__dirname, "relay.cjs")], env };
}
