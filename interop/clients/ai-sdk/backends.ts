import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";

/** See python/backends.py. */
export interface Backend {
  name: string;
  in_workspace: string;
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
}

function variable(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run interop/run clients`);
}

export const backends: Backend[] = JSON.parse(variable("GATEWAY_BACKENDS"));
export const connection = {
  baseURL: `${variable("GATEWAY_URL")}/v1`,
  apiKey: variable("ACP_LLM_API_KEY"),
};

/** A line of the scripted agent's log, or of the scripted model's. */
interface Logged {
  method?: string;
  params?: { sessionId?: string };
  index?: number;
  dropped?: boolean;
}

/** Waits until the scripted agent or model has been made to stop work on the prompt with `marker`. */
export async function stopsWorking(backend: Backend, marker: string, signal: AbortSignal) {
  for (;;) {
    const log = await readFile(`${variable("GATEWAY_LOGS")}/${backend.name}.jsonl`, "utf8");
    const lines = log.split("\n").slice(0, -1);
    const start = lines.findIndex((line) => line.includes(marker));
    assert.notEqual(start, -1, "the prompt never arrived");
    const [prompt, ...later] = lines.slice(start).map((line): Logged => JSON.parse(line));
    const stops = (record: Logged) =>
      record.method === "session/cancel"
        ? record.params?.sessionId === prompt.params?.sessionId
        : record.dropped && record.index === prompt.index;
    if (later.some(stops)) return;
    await setTimeout(50, undefined, { signal });
  }
}
