// What the scripts of several agents need.
const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const { Transform } = require("node:stream");

/** The NO_PROXY that acp-llm sets if the user has none. */
const LOOPBACK = "localhost,127.0.0.1,::1";

// Taken now, as an agent may later redirect its output.
const write = process.stdout.write.bind(process.stdout);

/**
 * Sends acp-llm a notification, for one of the profile's signals to read.
 * @param {string} method
 * @param {{ sessionId: string } & Record<string, unknown>} params
 */
function notify(method, params) {
  write(`${JSON.stringify({ jsonrpc: "2.0", method, params })}\n`);
}

/**
 * Answers a request of acp-llm's that the agent has not been shown.
 * @param {unknown} id
 * @param {object} result
 */
function reply(id, result) {
  write(`${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`);
}

/**
 * Undefined if the text is no JSON.
 * @param {string} text
 */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * @typedef {import("node:child_process").ChildProcess} Child
 * @typedef {import("node:child_process").SpawnOptions} SpawnOptions
 * @typedef {(args: string[], options: SpawnOptions) => Child} Start
 */

/**
 * Has `instead` start each program that has `word` among its arguments.
 * @param {string} word
 * @param {(start: Start, args: string[], options: SpawnOptions) => Child} instead
 */
function aroundSpawn(word, instead) {
  const { spawn } = children;
  /** @type {(program: string, args: string[], options: SpawnOptions) => Child} */
  const replacement = (program, args, options) => {
    if (!args?.includes?.(word)) return spawn(program, args, options);
    return instead((...given) => spawn(program, ...given), args, options ?? {});
  };
  Object.assign(children, { spawn: replacement });
  syncBuiltinESMExports();
}

/**
 * Passes each message for a child through `change`, which returns nothing to leave it as it is.
 * @param {Child} child
 * @param {(line: string) => object | undefined} change
 */
function changeInput({ stdin }, change) {
  if (!stdin) return;
  const send = stdin.write.bind(stdin);
  /** @type {(line: string | Uint8Array, ...rest: never[]) => boolean} */
  const replacement = (line, ...rest) => {
    const message = change(String(line));
    return send(message ? `${JSON.stringify(message)}\n` : line, ...rest);
  };
  Object.assign(stdin, { write: replacement });
}

/**
 * A stream that swaps each line for those that `change` returns.
 * @param {(line: string) => string[]} change
 */
function lineChanger(change) {
  /** @type {Buffer[]} */
  let unfinished = [];
  return new Transform({
    /** @param {Buffer} bytes */
    transform(bytes, _, done) {
      const end = bytes.lastIndexOf("\n");
      if (end < 0) {
        unfinished.push(bytes);
        return done();
      }
      const text = Buffer.concat([...unfinished, bytes.subarray(0, end)]).toString();
      unfinished = [bytes.subarray(end + 1)];
      const lines = text.split("\n").flatMap(change);
      done(null, lines.map((line) => `${line}\n`).join(""));
    },
    flush: (done) => done(null, Buffer.concat(unfinished)),
  });
}

module.exports = { LOOPBACK, aroundSpawn, changeInput, lineChanger, notify, parseJson, reply };
