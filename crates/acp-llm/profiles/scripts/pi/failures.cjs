// pi-acp drops a model's error, and does not tell of its output limit. This sends both as text.

/** @param {import("./api.js").Pi} pi */
function reportFailures(pi) {
  /** @type {string | undefined} */
  let failure;
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return undefined;
    const wasRetry = failure !== undefined;
    failure = message.stopReason === "error" ? (message.errorMessage ?? "unknown") : undefined;
    // pi decides on a retry by the error's wording; one retry is enough.
    if (failure && wasRetry) {
      return { message: { ...message, errorMessage: "The model failed twice." } };
    }
    if (message.stopReason === "length") failure = "output limit";
    return undefined;
  });
  pi.on("agent_settled", ({ aborted }, { ui }) => {
    if (failure && !aborted) ui.notify(`Pi model error: ${failure}`, "error");
    failure = undefined;
  });
}

module.exports = { reportFailures };
