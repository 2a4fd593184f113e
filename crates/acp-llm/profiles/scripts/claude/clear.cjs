// Lets acp-llm empty a session for another conversation, which saves the start of a process.
// Whatever is not as expected makes it decline, and acp-llm then opens a new session.
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { addMethod } = require("./direct-line.cjs");

/** acp-llm does not watch the memory of a session's process. */
const MOST_CLEARINGS = 100;
const PATIENCE_MS = 5000;
/** "/clear" leaves itself in the new conversation, after a note on what a command is. */
const TRACES = 2;
/** Any other message, such as a hook's or a change of model, may have a lasting effect. */
const HARMLESS = new Set([
  "background_tasks_changed",
  "command_lifecycle",
  "control_response",
  "conversation_reset",
  "hook_callback",
  "init",
  "rate_limit_event",
  "session_state_changed",
  "session_title_changed",
  "status",
  "success",
  "thinking_tokens",
  "ui_invalidate",
]);

const today = () => new Date().toDateString();

class Clearer {
  #day = today();
  #clearings = 0;
  #isHarmless = true;
  /** Without it, "/clear" would go to the model, or run a command of the user's. */
  #hasOwnCommand = false;
  #isIdle = true;
  /** @type {string | undefined} */
  #conversation;
  #wasReset = false;
  /**
   * As its conversation began. It silently gives up an effort that its provider has once refused.
   * @type {Promise<string | undefined> | undefined}
   */
  #firstSettings;

  /** @param {InstanceType<typeof import("./direct-line.cjs").Claude>} claude */
  constructor(claude) {
    this.claude = claude;
    claude.on("prompt", () => {
      this.#isIdle = false;
      this.#firstSettings ??= this.#settings();
    });
    claude.on("message", ({ type, subtype, state, request, response, session_id: id }) => {
      this.#isHarmless &&= HARMLESS.has(subtype ?? request?.subtype ?? type);
      this.#wasReset ||= type === "conversation_reset";
      this.#noteCommands(response?.response?.commands);
      if (subtype === "init") this.#conversation = id;
      if (subtype === "session_state_changed") this.#isIdle = state === "idle";
      if (this.#isIdle) claude.emit("idle");
    });
  }

  /** Gives the id of the new conversation, if there is one. */
  async clear() {
    const late = sleep(PATIENCE_MS, undefined, { ref: false });
    const conversationId = await Promise.race([this.#clear(), late]);
    this.#isHarmless &&= conversationId !== undefined;
    this.claude.isMuted = false;
    return conversationId;
  }

  async #clear() {
    // The adapter must hear the end of its own turn.
    await this.#idle();
    const isYoung = this.#clearings++ < MOST_CLEARINGS && this.#day === today();
    if (!this.#isHarmless || !this.#hasOwnCommand || !isYoung) return undefined;
    const [first, last] = await Promise.all([this.#firstSettings, this.#settings()]);
    if (first === undefined || first !== last) return undefined;
    this.#firstSettings = undefined;
    const uuid = randomUUID();
    [this.claude.isMuted, this.#isIdle, this.#wasReset] = [true, false, false];
    const message = { role: "user", content: "/clear" };
    this.claude.send({ type: "user", uuid, message, parent_tool_use_id: null });
    await this.#idle();
    const isEmpty = this.#wasReset && (await this.#removeTraces(uuid));
    return isEmpty && this.#isHarmless ? this.#conversation : undefined;
  }

  async #settings() {
    const { applied, effective } = (await this.claude.settings()) ?? {};
    return applied && JSON.stringify([applied, effective]);
  }

  /** @param {string} command */
  async #removeTraces(command) {
    /** @type {string | undefined} */
    let trace = command;
    for (let left = TRACES; left > 0 && trace; left--) {
      const reply = await this.claude.rewind(trace, trace);
      if (!reply?.rewound || !reply.lastKeptUuids) return false;
      trace = reply.lastKeptUuids.at(-1);
    }
    return trace === undefined;
  }

  /** @param {{ name: string, builtin?: boolean }[] | undefined} commands */
  #noteCommands(commands) {
    if (!Array.isArray(commands)) return;
    const named = commands.filter(({ name }) => name === "clear");
    this.#hasOwnCommand = named.length === 1 && named.every(({ builtin }) => builtin);
  }

  async #idle() {
    if (!this.#isIdle) await new Promise((resolve) => this.claude.once("idle", resolve));
  }
}

addMethod("_acp-llm/clear", (claude) => {
  const clearer = new Clearer(claude);
  return async () => ({ conversationId: await clearer.clear() });
});
