// Loads the scripts that a profile's `preload` names, and turns on its `compile-cache`.
const { readFileSync } = require("node:fs");
const modules = require("node:module");
const path = require("node:path");

/** @type {{ option: string, until: string | null, scripts: string[] }} */
const plan = JSON.parse(readFileSync(path.join(__dirname, "preload.json"), "utf8"));
const cache = process.env.ACP_LLM_COMPILE_CACHE;

// A launcher passes our option on, and the agent itself keeps it from the commands that it runs.
const startedAs = [...process.execArgv, process.argv[1] ?? ""].join(" ");
if (new RegExp(plan.until ?? "").test(startedAs)) {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(plan.option, "").trim();
  delete process.env.ACP_LLM_COMPILE_CACHE;
}

for (const script of plan.scripts) require(path.join(__dirname, "..", script));

// Only now, as our own scripts have a new path at each start. The user's own cache stays in force.
if (cache && "flushCompileCache" in modules) {
  const { status } = modules.enableCompileCache(cache);
  if (status === modules.constants.compileCacheStatus.ENABLED) {
    // Node would write it at a clean exit, which few agents come to.
    const flushing = setInterval(modules.flushCompileCache, 100).unref();
    setTimeout(() => clearInterval(flushing), 30_000).unref();
  }
}
