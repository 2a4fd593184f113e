// The process `acp-llm rpc`, as lines in and out. It keeps Node alive only while it is awaited.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { AcpLlmError } from "../errors.ts";

const KEPT_STDERR = 4096;

export class Child {
  /** Says why the process has gone, once all its output is read. */
  readonly ended: Promise<AcpLlmError>;
  readonly #process: ChildProcessWithoutNullStreams;
  #holders = 0;

  constructor(binary: string, onLine: (line: string) => void) {
    const child = spawn(binary, ["rpc"], { windowsHide: true });
    this.#process = child;
    let [unfinished, stderr] = ["", ""];
    this.ended = new Promise((resolve) => {
      child.on("error", (cause) => {
        const message = `cannot run ${binary}: ${cause.message}`;
        resolve(new AcpLlmError("binary_unusable", message, { cause }));
      });
      child.on("close", (status, signal) => {
        const message = `"${binary} rpc" ended with ${signal ?? `status ${status}`}. ${stderr}`;
        resolve(new AcpLlmError("binary_exited", message.trim(), { may_have_acted: true }));
      });
    });
    // A write fails only if the process has gone, which `ended` reports.
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-KEPT_STDERR);
    });
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) onLine(line);
    });
    this.#setHeld(false);
  }

  write(line: string) {
    this.#process.stdin.write(`${line}\n`);
  }

  /** Keeps Node alive until the promise settles. */
  async hold<T>(promise: Promise<T>): Promise<T> {
    if (this.#holders++ === 0) this.#setHeld(true);
    try {
      return await promise;
    } finally {
      if (--this.#holders === 0) this.#setHeld(false);
    }
  }

  /** The process ends its agents and exits. It does the same when Node exits or is killed. */
  async end() {
    this.#process.stdin.end();
    await this.hold(this.ended);
  }

  #setHeld(isHeld: boolean) {
    const { stdout, stderr } = this.#process;
    for (const handle of [this.#process, stdout as Socket, stderr as Socket]) {
      if (isHeld) handle.ref();
      else handle.unref();
    }
  }
}
