// Lays out the two packages for `pack`: stage.ts BINARY STAGE [PLATFORM-ARCH]
import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binaryName, PLATFORMS, THIS_PLATFORM } from "../src/binary.ts";

const [binary = "", stage = "", platform = THIS_PLATFORM] = process.argv.slice(2);
const ours = (path: string) => join(import.meta.dirname, "..", path);
const { devDependencies: _, ...main } = JSON.parse(readFileSync(ours("package.json"), "utf8"));
const { version, license } = main;

if (!PLATFORMS.includes(platform)) {
  throw new Error(`there is no package for ${platform}; choose from ${PLATFORMS.join(", ")}`);
}
if (!readFileSync(ours("../../Cargo.toml"), "utf8").includes(`\nversion = "${version}"`)) {
  throw new Error(`package.json has the version ${version}; give it that of Cargo.toml`);
}

function lay(folder: string, manifest: object, files: Record<string, string>) {
  mkdirSync(join(stage, folder), { recursive: true });
  writeFileSync(join(stage, folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  for (const [name, source] of Object.entries({ ...files, LICENSE: ours("../../LICENSE") })) {
    copyFileSync(source, join(stage, folder, name));
  }
}

// They are added only here, since `npm ci` in this folder would try to fetch them.
const optionalDependencies = Object.fromEntries(PLATFORMS.map((it) => [`acp-llm-${it}`, version]));
lay("main", { ...main, optionalDependencies }, { "README.md": ours("README.md") });

const [os, cpu] = platform.split("-");
const [name, description] = [`acp-llm-${platform}`, `The acp-llm binary for ${platform}`];
lay(
  "platform",
  { name, version, description, license, os: [os], cpu: [cpu], preferUnplugged: true },
  { [binaryName(platform)]: binary },
);
chmodSync(join(stage, "platform", binaryName(platform)), 0o755);
