// Qwen takes a lock by making a directory, and notes only later that it must remove that at its
// exit. If it is told to end in between, every start of Qwen fails for a minute.
const files = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");

const { mkdir, rmdir, rmdirSync } = files;
/** @type {Set<string>} */
const held = new Set();

/** @param {string} lock */
function take(lock) {
  files.mkdirSync(lock);
  held.add(lock);
}

/** @type {typeof rmdirSync} */
function release(lock, options) {
  held.delete(String(lock));
  rmdirSync(lock, options);
}

/**
 * Makes the change to a lock at once, as an exit cannot know how far another thread has got.
 * @param {(...given: never[]) => void} usual
 * @param {(lock: string) => void} change
 * @returns {(path: unknown, done: unknown, ...rest: unknown[]) => void}
 */
function atOnce(usual, change) {
  return (path, done, ...rest) => {
    if (typeof path !== "string" || !path.endsWith(".lock") || typeof done !== "function") {
      return Reflect.apply(usual, files, [path, done, ...rest]);
    }
    try {
      change(path);
      setImmediate(() => done(null));
    } catch (error) {
      setImmediate(() => done(error));
    }
  };
}

Object.assign(files, {
  mkdir: atOnce(mkdir, take),
  rmdir: atOnce(rmdir, release),
  rmdirSync: release,
});
syncBuiltinESMExports();

function releaseAll() {
  for (const lock of held) {
    try {
      release(lock);
    } catch {
      // Another process has taken it for abandoned.
    }
  }
}

// Both come after the agent's own handlers. One that has caught a signal ends by sending it again.
const [reallyExit, kill] = [Reflect.get(process, "reallyExit"), process.kill];
Reflect.set(process, "reallyExit", (/** @type {number} */ status) => {
  releaseAll();
  reallyExit.call(process, status);
});
process.kill = (pid, signal) => {
  if (pid === process.pid && signal !== 0) releaseAll();
  return kill.call(process, pid, signal);
};
