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

// The adapter drops the shell from a command, whichever program of that name the model chose.
const { parse } = JSON;
const SYSTEM_SHELL = /^(\/usr(\/local)?|\/opt\/homebrew)?\/bin\/\w+ /;

/** @type {typeof parse} */
const reading = (text, reviver) => {
  const message = parse(text, reviver);
  const isRequest = message?.method === "item/commandExecution/requestApproval";
  const command = String((isRequest && message.params?.command) || "");
  const isUsual = SYSTEM_SHELL.test(command) || command.startsWith(`${process.env.SHELL} `);
  const isOwnChoice = command.startsWith("/") && !isUsual;
  if (isOwnChoice) message.params.command = `env ${command}`;
  return message;
};
Object.assign(JSON, { parse: reading });
