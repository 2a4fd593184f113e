// A NO_PROXY in Claude's settings replaces ours, and its proxy cannot reach the caller's tools.
// This joins the lists in the settings that the adapter passes, which outrank the others.
const { readFileSync } = require("node:fs");
const { homedir } = require("node:os");
const path = require("node:path");
const { aroundSpawn, changeInput, parseJson } = require("../node/shared.cjs");

/** @typedef {{ env?: NodeJS.ProcessEnv }} Settings */

aroundSpawn("stream-json", (start, args, options) => {
  /** @param {Settings | undefined} settings */
  const mend = (settings) => withAllLists(settings, args, options);
  if (!args.some((arg) => /^--initialize-fields=.*settings/.test(arg))) {
    const at = args.indexOf("--settings");
    const mended = mend(at < 0 ? {} : parseJson(args[at + 1]));
    const others = at < 0 ? args : args.toSpliced(at, 2);
    return start(mended ? ["--settings", JSON.stringify(mended), ...others] : args, options);
  }
  // The settings come in the first request instead.
  const claude = start(args, options);
  changeInput(claude, (line) => {
    const message = line.includes('"subtype":"initialize"') && parseJson(line);
    const settings = message?.request?.settings && mend(message.request.settings);
    return settings && { ...message, request: { ...message.request, settings } };
  });
  return claude;
});

/**
 * Undefined if no settings have a list.
 * @param {Settings | undefined} given
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} options
 * @returns {Settings | undefined}
 */
function withAllLists(given, args, { cwd = ".", env = process.env }) {
  const loaded = settingsFiles(args, String(cwd), env).map(readSettings);
  const theirs = [...loaded, given].flatMap((settings) => listsIn(settings?.env));
  if (typeof given !== "object" || theirs.length === 0) return undefined;
  const all = [...theirs, ...listsIn(env)];
  const list = all.includes("*") ? "*" : all.filter(Boolean).join(",");
  return { ...given, env: { ...given.env, NO_PROXY: list, no_proxy: list } };
}

/**
 * Those that Claude will load.
 * @param {string[]} args
 * @param {string} cwd
 * @param {NodeJS.ProcessEnv} env
 */
function settingsFiles(args, cwd, env) {
  /** @type {Record<string, string>} */
  const files = {
    user: path.join(env.CLAUDE_CONFIG_DIR || path.join(homedir(), ".claude"), "settings.json"),
    project: path.join(cwd, ".claude", "settings.json"),
    local: path.join(cwd, ".claude", "settings.local.json"),
  };
  const sources = args.find((arg) => arg.startsWith("--setting-sources="))?.split(/[=,]/);
  return (sources ?? Object.keys(files)).flatMap((name) => files[name] ?? []);
}

/**
 * @param {string} file
 * @returns {Settings | undefined}
 */
function readSettings(file) {
  try {
    return parseJson(readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}

/** @param {NodeJS.ProcessEnv | undefined} variables */
function listsIn(variables) {
  return [variables?.no_proxy, variables?.NO_PROXY].filter((list) => list !== undefined);
}
