// An MCP server whose one tool says a word: from its environment on stdio, from a header on HTTP.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

function reply(line: string, word: unknown): string | undefined {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const results: Record<string, object> = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "words", version: "1" },
    },
    "tools/list": { tools: [{ name: "word", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: `the word is ${word}` }] },
  };
  const [result, error] = [results[method], { code: -32601, message: "no such method" }];
  return JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
}

export async function serveHttp(): Promise<string> {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const body = reply(await text(request), request.headers["x-word"]);
    response.writeHead(body ? 200 : 202, { "content-type": "application/json" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
}

if (import.meta.main) {
  for await (const line of createInterface({ input: process.stdin })) {
    const body = reply(line, process.env.WORD);
    if (body) console.log(body);
  }
}
