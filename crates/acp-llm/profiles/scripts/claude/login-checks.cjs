// The adapter starts "claude auth status" for each prompt and each new directory, which under load
// costs half as much as the turns do. This puts off those that come too fast, and runs one for all.
// No answer is reused, so none is older than its question.
const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");

/** So many run at once, as the first sessions may wait to hear who pays. */
const BURST = 10;
const PAUSE_MS = 2000;
/** Nothing waits for a repeated check, so it lets the prompt that caused it reach the model first. */
const HEAD_START_MS = 100;

const { execFile } = children;
const run = promisify(execFile);

/** When the pauses of all checks so far will have passed. */
let paidUntil = 0;
/** @type {{ check: () => Promise<unknown>, answer: Promise<unknown> } | undefined} */
let waiting;
/** The settings and directory of the last check that has ended. */
let answered = "";

/**
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").ExecFileOptions} options
 */
function runPaced(program, args, options) {
  if (args?.slice?.(-3).join(" ") !== "auth status --json") return run(program, args, options);
  const question = JSON.stringify([args, options.cwd]);
  const check = () =>
    run(program, args, options).finally(() => {
      answered = question;
    });
  if (waiting) {
    // The adapter goes by the answer to its latest question.
    waiting.check = check;
    return waiting.answer;
  }
  const now = performance.now();
  paidUntil = Math.max(paidUntil, now) + PAUSE_MS;
  const headStart = question === answered ? HEAD_START_MS : 0;
  const delay = Math.max(paidUntil - now - BURST * PAUSE_MS, headStart);
  if (delay <= 0) return check();
  const answer = sleep(delay, undefined, { ref: false }).then(() => {
    const latest = waiting?.check ?? check;
    waiting = undefined;
    return latest();
  });
  waiting = { check, answer };
  return answer;
}

const replacement = Object.assign(execFile.bind(children), { [promisify.custom]: runPaced });
Object.assign(children, { execFile: replacement });
syncBuiltinESMExports();
