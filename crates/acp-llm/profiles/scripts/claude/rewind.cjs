// Lets acp-llm rewind a session that Claude keeps only in memory. Its adapter needs a stored one.
const { notify } = require("../node/shared.cjs");
const { addMethod } = require("./direct-line.cjs");

const METHOD = "_acp-llm/rewind";

addMethod(METHOD, (claude) => {
  /**
   * The ids of its user messages. A cursor is a count of those.
   * @type {string[]}
   */
  const messages = [];
  claude.on("prompt", ({ session_id: sessionId, uuid }) => {
    const cursorId = String(messages.push(uuid));
    const update = { sessionUpdate: "cursor_update", cursorId, capabilities: { [METHOD]: {} } };
    notify("session/update", { sessionId, update });
  });
  return async ({ cursorId }) => {
    const dropped = messages.splice(Number(cursorId));
    const [first, last] = [dropped.at(0), dropped.at(-1)];
    if (!first || !last) return { rewound: true };
    return { rewound: (await claude.rewind(first, last))?.rewound === true };
  };
});
