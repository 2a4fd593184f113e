// The extension that acp-llm loads into Pi.
import { reportFailures } from "./failures.js";
import { keepImages } from "./images.js";
import { ask } from "./permissions.js";

/** @param {import("./api.js").Pi} pi */
export default function (pi) {
  if (process.env.ACP_LLM_PI_ASK) pi.on("tool_call", ask);
  keepImages(pi);
  reportFailures(pi);

  // Cache warming calls the model for half an hour after a turn.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));

  // A plain model gets the whole conversation or an error, and never a summary.
  if (process.env.ACP_LLM_PI_PLAIN) pi.on("session_before_compact", () => ({ cancel: true }));
  pi.on("session_compact", (_, { ui }) => ui.notify("Pi has compacted.", "info"));
}
