// Writes src/rpc/protocol.ts from the protocol's schema. With --check, it only compares them.
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const target = new URL("../src/rpc/protocol.ts", import.meta.url);
const schema = JSON.parse(
  readFileSync(new URL("../../rpc.schema.json", import.meta.url), "utf8"),
  // A reference with a description beside it would get a numbered copy of its type.
  (_key, value) => {
    const reference = value?.$ref ?? (value?.allOf?.length === 1 && value.allOf[0].$ref);
    return typeof reference === "string" && !value.properties ? { $ref: reference } : value;
  },
);
const types = await compile(schema, "Protocol", {
  bannerComment: "// Generated from packages/rpc.schema.json by scripts/generate.ts. Do not edit.",
  additionalProperties: false,
  style: { printWidth: 100 },
});
const text = `${types}\nexport const PROTOCOL = ${schema.properties.protocol.const};\n`;

if (!process.argv.includes("--check")) {
  writeFileSync(target, text);
} else if (readFileSync(target, "utf8").replaceAll("\r\n", "\n") !== text) {
  console.error("src/rpc/protocol.ts is out of date. Run: node packages/npm/scripts/generate.ts");
  process.exitCode = 1;
}
