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

/**
 * The user's file whose place ours has taken. Gemini reads it as it would without us.
 * @param {string} file
 */
function displacedBy(file) {
  try {
    return `${readFileSync(`${file}.user`, "utf8")}\n\n`;
  } catch {
    // Gemini too goes on without a file that is absent or unreadable.
    return "";
  }
}

/** @param {unknown} file */
function standInFor(file) {
  const prompt = prompts.find((it) => typeof file === "string" && it.file === path.resolve(file));
  return prompt && displacedBy(prompt.file) + prompt.standIn;
}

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
