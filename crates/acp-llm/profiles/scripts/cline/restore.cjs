// What Cline runs gets the user's own variables back. It has found its folders before it first writes.
const { write } = process.stdout;

/** @type {(...frame: Parameters<typeof write>) => boolean} */
const replacement = (...frame) => {
  process.env.HOME = process.env.ACP_LLM_HOME ?? process.env.HOME;
  delete process.env.BUN_OPTIONS;
  return write(...frame);
};
Object.assign(process.stdout, { write: replacement });
