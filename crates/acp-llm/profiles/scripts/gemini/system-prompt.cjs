// Gemini reads the caller's prompts from files. It would fill in placeholders such as
// ${AvailableTools}, import each "@path", and remove white space. So it reads a stand-in, which
// gives way to the text when a request is written.
const { randomUUID } = require("node:crypto");
const files = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");

const { stringify } = JSON;
const { readFileSync } = files;
const { readFile } = files.promises;

const prompts = [process.env.ACP_LLM_SYSTEM, process.env.ACP_LLM_APPEND]
  .flatMap((file) => file || [])
  // Those of an acp-llm further out may have gone.
  .filter((file) => files.existsSync(file))
  .map((file) => ({
    file: path.resolve(file),
    standIn: `acp-llm-${randomUUID()}`,
    escaped: stringify(readFileSync(file, "utf8")).slice(1, -1),
  }));

/** @param {unknown} file */
const standInFor = (file) =>
  prompts.find((prompt) => typeof file === "string" && prompt.file === path.resolve(file))?.standIn;

Object.assign(files, {
  /** @param {Parameters<typeof readFileSync>} args */
  readFileSync: (...args) => standInFor(args[0]) ?? readFileSync(...args),
});
Object.assign(files.promises, {
  /** @param {Parameters<typeof readFile>} args */
  readFile: async (...args) => standInFor(args[0]) ?? readFile(...args),
});
syncBuiltinESMExports();

Object.assign(JSON, {
  /** @param {Parameters<typeof stringify>} args */
  stringify: (...args) =>
    prompts.reduce(
      (json, { standIn, escaped }) => json?.replaceAll(standIn, () => escaped),
      stringify(...args),
    ),
});
