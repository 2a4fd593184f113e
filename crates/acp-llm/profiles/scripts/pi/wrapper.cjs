// Does on Windows what wrapper.sh does elsewhere. Node builds the arguments, so that cmd.exe never
// parses a variable that holds the caller's text.
const { spawnSync } = require("node:child_process");

/** @type {(suffix: string) => string} */
const variable = (suffix) => process.env[`ACP_LLM_PI${suffix}`] ?? "";
/** @type {(flag: string, suffix: string) => string[]} */
const option = (flag, suffix) => (variable(suffix) ? [flag, variable(suffix)] : []);
/** @type {(suffix: string) => string[]} */
const flags = (suffix) => variable(suffix).split(" ").filter(Boolean);

const words = [
  variable(""),
  ...process.argv.slice(2),
  ...option("--extension", "_EXTENSION"),
  ...["_POLICY", "_TRUST", "_HISTORY"].flatMap(flags),
  ...option("--tools", "_TOOLS"),
  ...option("--system-prompt", "_SYSTEM"),
  ...option("--append-system-prompt", "_APPEND"),
];
// pi is a .cmd shim, which only a shell can start.
if (words.some((word) => /["%\r\n]/.test(word))) {
  throw new Error("an argument for pi holds a quote, % or line break");
}
const quoted = words.map((word, at) => (at === 0 && !word.includes(" ") ? word : `"${word}"`));
process.exit(spawnSync(quoted.join(" "), { shell: true, stdio: "inherit" }).status ?? 1);
