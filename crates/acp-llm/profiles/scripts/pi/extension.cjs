// The extension that acp-llm loads into Pi. Pi would compile an ES module anew at every start.
const { reportFailures } = require("./failures.cjs");
const { keepImages } = require("./images.cjs");
const { ask } = require("./permissions.cjs");

/** @param {import("./api.js").Pi} pi */
module.exports = (pi) => {
  if (process.env.ACP_LLM_PI_ASK) pi.on("tool_call", ask);
  keepImages(pi);
  reportFailures(pi);

  // Cache warming calls the model for half an hour after a turn.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  // A plain model gets the whole conversation or an error, and never a summary.
  if (process.env.ACP_LLM_PI_PLAIN) pi.on("session_before_compact", () => ({ cancel: true }));
  pi.on("session_compact", (_, { ui }) => ui.notify("Pi has compacted.", "info"));
};
