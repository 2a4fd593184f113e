// Gemini reads the caller's system prompt from a file, fills in placeholders such as
// ${AvailableTools}, trims it and joins its blank lines. This hides the text from those steps.
const files = require("node:fs");

const STAND_IN = "\0acp-llm\0";
const { replace, replaceAll, trim } = String.prototype;
const steps = { replace, replaceAll, trim };

const { readFileSync } = files;
/** @type {(...args: Parameters<typeof readFileSync>) => ReturnType<typeof readFileSync>} */
const replacement = (path, ...options) => {
  const content = readFileSync(path, ...options);
  if (path === process.env.GEMINI_SYSTEM_MD && typeof content === "string") protect(content);
  return content;
};
Object.assign(files, { readFileSync: replacement });

/**
 * The steps follow at once, and the last one joins the blank lines.
 * @param {string} prompt
 */
function protect(prompt) {
  if (!/\S/.test(prompt)) return;
  const restore = () => Object.assign(String.prototype, steps);
  for (const [name, step] of Object.entries(steps)) {
    /** @type {(this: string, ...args: unknown[]) => string} */
    const aroundPrompt = function (...args) {
      const at = this.indexOf(prompt);
      if (at < 0 || /\S/.test(this.slice(0, at))) return Reflect.apply(step, this, args);
      if (String(args[0]) === String(/\n{3,}/g)) restore();
      const hidden = this.slice(0, at) + STAND_IN + this.slice(at + prompt.length);
      return Reflect.apply(step, hidden, args).split(STAND_IN).join(prompt);
    };
    Object.assign(String.prototype, { [name]: aroundPrompt });
  }
  queueMicrotask(restore);
}
