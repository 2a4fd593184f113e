// Tells wrapper.sh how the adapter would start Codex, which saves loading the adapter a second time.
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const { aroundSpawn } = require("../node/shared.cjs");

aroundSpawn("app-server", (start, args, options) => {
  const env = { ...(options.env ?? process.env) };
  if (env.CODEX_PATH) Object.assign(env, launcher());
  return start(args, { ...options, env });
});

function launcher() {
  try {
    const adapter = createRequire(realpathSync(process.argv[1] ?? ""));
    const script = adapter.resolve("@openai/codex/bin/codex.js");
    return { ACP_LLM_NODE: process.execPath, ACP_LLM_CODEX: script };
  } catch {
    return {};
  }
}
