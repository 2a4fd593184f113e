// Loads the scripts that a profile's `preload` names.
const { readFileSync } = require("node:fs");
const path = require("node:path");

/** @type {{ option: string, until: string | null, scripts: string[] }} */
const plan = JSON.parse(readFileSync(path.join(__dirname, "preload.json"), "utf8"));

// A launcher passes our option on, and the agent itself keeps it from the commands that it runs.
const startedAs = [...process.execArgv, process.argv[1] ?? ""].join(" ");
if (new RegExp(plan.until ?? "").test(startedAs)) {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(plan.option, "").trim();
}

for (const script of plan.scripts) require(path.join(__dirname, "..", script));
