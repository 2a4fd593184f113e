// Pi has no permissions of its own. This puts each call to the client.
const { realpathSync } = require("node:fs");
const { resolve, sep } = require("node:path");
const { setTimeout } = require("node:timers/promises");

const KINDS = new Map(
  Object.entries({
    bash: "execute",
    edit: "edit",
    write: "edit",
    read: "read",
    grep: "search",
    find: "search",
    ls: "search",
  }),
);

/**
 * @param {import("./api.js").ToolCall} call
 * @param {import("./api.js").Context} context
 */
async function ask({ toolName, toolCallId, input }, { cwd, ui }) {
  const kind = KINDS.get(toolName) ?? "other";
  if (kind === "read" || kind === "search") {
    const path = input.path ?? ".";
    // pi expands these but pi-acp does not, so the client would judge another file.
    if (/^(~|@|file:)/.test(path)) return { block: true, reason: "Give a plain path." };
    if (isInside(cwd, path) && process.env.ACP_LLM_PI_ASK !== "always") return undefined;
  }
  // Lets pi-acp announce the call before it asks about it.
  await setTimeout(25);
  const title = `${toolName} ${input.command ?? input.path ?? ""}`;
  const isApproved = await ui.confirm(title, JSON.stringify({ toolCallId, kind, rawInput: input }));
  return isApproved ? undefined : { block: true, reason: "Permission refused." };
}

/**
 * @param {string} cwd
 * @param {string} path
 */
function isInside(cwd, path) {
  try {
    return (realpathSync(resolve(cwd, path)) + sep).startsWith(realpathSync(cwd) + sep);
  } catch {
    return false;
  }
}

module.exports = { ask };
