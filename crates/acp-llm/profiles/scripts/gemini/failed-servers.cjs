// Only Gemini's debug log tells of an MCP server that did not start. This takes the place of that
// log's file, and passes those lines to stderr. It keeps none of the others.
const files = require("node:fs");
const { Writable } = require("node:stream");

const { createWriteStream } = files;
const toStderr = process.stderr.write.bind(process.stderr);
const log = new Writable({
  write(entry, _, done) {
    const fault = /Error during discovery for MCP server '.*?'/.exec(entry)?.[0];
    if (fault) toStderr(`acp-llm: ${fault}\n`);
    done();
  },
});

/** @type {(...args: Parameters<typeof createWriteStream>) => NodeJS.WritableStream} */
const replacement = (path, ...options) =>
  path === process.env.GEMINI_DEBUG_LOG_FILE ? log : createWriteStream(path, ...options);
Object.assign(files, { createWriteStream: replacement });
