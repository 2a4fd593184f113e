// Lets acp-llm rewind a session that Claude keeps only in memory. Its adapter needs a stored one.
const { aroundSpawn, changeInput, lineChanger, notify, reply } = require("../node/shared.cjs");

const METHOD = "_acp-llm/rewind";

/**
 * Each session's process, and the ids of its user messages. A cursor is a count of those.
 * @type {Map<string, { claude: import("node:child_process").ChildProcess, messages: string[] }>}
 */
const sessions = new Map();

aroundSpawn("stream-json", (start, args, options) => {
  const claude = start(args, options);
  changeInput(claude, (line) => {
    if (line.startsWith('{"type":"user"')) noteMessage(claude, JSON.parse(line));
    return undefined;
  });
  if (claude.stdout) claude.stdout = claude.stdout.pipe(lineChanger(takeOutcome));
  return claude;
});

const input = process.stdin.pipe(lineChanger(takeRequest));
Object.defineProperty(process, "stdin", { value: input });

/**
 * @param {import("node:child_process").ChildProcess} claude
 * @param {{ session_id: string, uuid: string }} message
 */
function noteMessage(claude, { session_id: sessionId, uuid }) {
  const session = sessions.get(sessionId) ?? { claude, messages: [] };
  if (!sessions.has(sessionId)) claude.once("exit", () => sessions.delete(sessionId));
  sessions.set(sessionId, session);
  const cursorId = String(session.messages.push(uuid));
  const update = { sessionUpdate: "cursor_update", cursorId, capabilities: { [METHOD]: {} } };
  notify("session/update", { sessionId, update });
}

/** @param {string} line */
function takeRequest(line) {
  // acp-llm writes a request's method after its parameters.
  if (!line.slice(-80).includes(`},"method":"${METHOD}","id":`)) return [line];
  const { id, params } = JSON.parse(line);
  const session = sessions.get(params.sessionId);
  const dropped = session?.messages.splice(Number(params.cursorId)) ?? [];
  if (dropped.length === 0) {
    reply(id, { rewound: session !== undefined });
    return [];
  }
  const request = {
    subtype: "rewind_conversation",
    target_message_uuid: dropped[0],
    last_seen_user_message_uuid: dropped.at(-1),
  };
  const message = { type: "control_request", request_id: `${METHOD} ${id}`, request };
  session?.claude.stdin?.write(`${JSON.stringify(message)}\n`);
  return [];
}

/** @param {string} line */
function takeOutcome(line) {
  if (!line.startsWith('{"type":"control_response"') || !line.includes(METHOD)) return [line];
  const { request_id: requestId, response } = JSON.parse(line).response;
  const [method, id] = requestId.split(" ");
  if (method !== METHOD) return [line];
  reply(Number(id), { rewound: response?.rewound === true });
  return [];
}
