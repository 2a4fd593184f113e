// Lets other scripts add methods to the adapter, and speak to each session's Claude behind its back.
const { randomUUID } = require("node:crypto");
const { EventEmitter } = require("node:events");
const { aroundSpawn, changeInput, lineChanger, parseJson, reply } = require("../node/shared.cjs");

const OUR_REQUEST = "acp-llm ";
/** These can be many or large, and tell nothing of the process's state. */
const CONTENT = /^\{"type":"(stream_event|assistant|user)"/;
/** acp-llm writes a request's method after its parameters. */
const OUR_METHOD = /\},"method":"(_acp-llm\/\w+)","id":\d+\}$/;

/**
 * One process. It emits "prompt" before each user message of the adapter's, and "message" with all
 * that it writes apart from content.
 */
class Claude extends EventEmitter {
  /** While this is set, the adapter gets only requests, and the replies to its own. */
  isMuted = false;

  /** @param {import("node:child_process").ChildProcess} child */
  constructor(child) {
    super();
    const write = child.stdin?.write.bind(child.stdin);
    /** @param {object} message */
    this.send = (message) => write?.(`${JSON.stringify(message)}\n`);
    changeInput(child, (line) => {
      if (line.startsWith('{"type":"user"')) this.emit("prompt", JSON.parse(line));
      return undefined;
    });
    if (child.stdout) child.stdout = child.stdout.pipe(lineChanger((line) => this.#hear(line)));
  }

  /**
   * Forgets a user message and all that followed, up to the `last` one. The reply has `rewound`.
   * @param {string} first
   * @param {string} last
   * @returns {Promise<{ rewound?: boolean, lastKeptUuids?: string[] } | undefined>}
   */
  rewind(first, last) {
    const messages = { target_message_uuid: first, last_seen_user_message_uuid: last };
    return this.#ask({ subtype: "rewind_conversation", ...messages });
  }

  /** @returns {Promise<{ applied?: object, effective?: object } | undefined>} */
  settings() {
    return this.#ask({ subtype: "get_settings" });
  }

  /** @param {object} request */
  #ask(request) {
    const id = OUR_REQUEST + randomUUID();
    this.send({ type: "control_request", request_id: id, request });
    return new Promise((resolve) => this.once(id, resolve));
  }

  /** @param {string} line */
  #hear(line) {
    const message = CONTENT.test(line) ? undefined : parseJson(line);
    const id = message?.type === "control_response" ? message.response?.request_id : undefined;
    if (id?.startsWith?.(OUR_REQUEST)) {
      this.emit(id, message.response.response);
      return [];
    }
    const isPassedOn = !this.isMuted || message?.type?.startsWith("control_");
    if (message) this.emit("message", message);
    return isPassedOn ? [line] : [];
  }
}

/** @typedef {(params: Record<string, string>) => Promise<object>} Answer */

/** @type {Map<string, (claude: Claude) => Answer>} */
const methods = new Map();
/**
 * For each session that has been prompted, what answers each method.
 * @type {Map<string, Map<string, Answer>>}
 */
const sessions = new Map();

aroundSpawn("stream-json", (start, args, options) => {
  const child = start(args, options);
  const claude = new Claude(child);
  const answers = new Map([...methods].map(([method, serve]) => [method, serve(claude)]));
  claude.once("prompt", ({ session_id: sessionId }) => {
    sessions.set(sessionId, answers);
    child.once("exit", () => sessions.delete(sessionId));
  });
  return child;
});

const input = process.stdin.pipe(lineChanger(takeRequest));
Object.defineProperty(process, "stdin", { value: input });

/** @param {string} line */
function takeRequest(line) {
  const method = OUR_METHOD.exec(line.slice(-80))?.[1] ?? "";
  if (!methods.has(method)) return [line];
  const { id, params } = JSON.parse(line);
  const answer = sessions.get(params.sessionId)?.get(method);
  Promise.resolve(answer?.(params) ?? {}).then((result) => reply(id, result));
  return [];
}

/**
 * `serve` is given each new process, and returns what answers the method for its session.
 * @param {string} method
 * @param {(claude: Claude) => Answer} serve
 */
function addMethod(method, serve) {
  methods.set(method, serve);
}

module.exports = { Claude, addMethod };
