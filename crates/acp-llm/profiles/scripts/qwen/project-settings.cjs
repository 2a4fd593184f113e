// Qwen would rewrite a project's settings in its newest form, and empty them if it cannot read them.
const files = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");

const settings = path.join(process.cwd(), ".qwen", "settings.json");
for (const name of ["writeFileSync", "copyFileSync", "renameSync", "unlinkSync"]) {
  const change = Reflect.get(files, name);
  /** @type {(file: unknown, ...rest: unknown[]) => void} */
  const replacement = (file, ...rest) =>
    String(file).startsWith(settings) ? undefined : change(file, ...rest);
  Reflect.set(files, name, replacement);
}
syncBuiltinESMExports();
