// In the adapter's modes, any command runs unasked in Codex's sandbox, which lets it read. Only
// Codex's own API still has the policy under which it asks, so this puts that in each turn.
const { stringify } = JSON;
const ASKING = { approvalPolicy: "untrusted", sandboxPolicy: undefined };

/** @type {(message?: { method?: string, params?: typeof ASKING }, ...options: never[]) => string} */
const replacement = (message, ...options) => {
  const isTurn = message?.method === "turn/start" && message.params?.approvalPolicy;
  const sent = isTurn ? { ...message, params: { ...message.params, ...ASKING } } : message;
  return stringify(sent, ...options);
};
Object.assign(JSON, { stringify: replacement });
