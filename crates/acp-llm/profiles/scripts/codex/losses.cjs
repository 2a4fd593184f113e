// What Codex leaves out, as it shows in the raw items that it exchanges with its model.
const { notify } = require("../node/shared.cjs");

/** Codex removes each such element, and all that follows one that is not closed. */
const CITATION = "<oai-mem-citation>";
const OMITTED = "image content omitted because it could not be processed";

/** @typedef {{ role?: string, content?: { text?: string }[] }} RawItem */

/** @param {RawItem} item */
const textsOf = (item) => item.content?.map((part) => part.text ?? "") ?? [];

/**
 * Fails the turn if the item shows a loss.
 * @param {string} sessionId
 * @param {RawItem} item
 */
function reportLoss(sessionId, item) {
  /** @param {string} words */
  const report = (words) => notify("_acp-llm/loss", { sessionId, words });
  if (item.role === "assistant" && textsOf(item).join("").includes(CITATION)) {
    report(`it removed an ${CITATION} element from the answer; use another agent for such text`);
  } else if (item.role === "user" && textsOf(item).includes(OMITTED)) {
    report("it could not read an image, and left it out; send an intact PNG, JPEG, GIF or WebP");
  }
}

module.exports = { CITATION, OMITTED, reportLoss, textsOf };
