#!/usr/bin/env node
// The command `acp-llm`, which hands over to the binary.
import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { findBinary } from "./binary.ts";

function fail(error: unknown): never {
  console.error(`acp-llm: ${error instanceof Error ? error.message : error}`);
  process.exit(1);
}

function runAsChild(binary: string, args: string[]) {
  const child = spawn(binary, args, { stdio: "inherit" });
  // A terminal sends Ctrl-C to the child as well, and a second one would mean "quit now".
  process.on("SIGINT", () => {});
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exitCode = code ?? 1;
  });
}

try {
  const [binary, args] = [findBinary(), process.argv.slice(2)];
  // Node aborts if execve fails.
  accessSync(binary, constants.X_OK);
  // In Node's place, the binary has the caller's process id, signals and exit status.
  if (process.platform !== "win32") process.execve?.(binary, [binary, ...args], process.env);
  runAsChild(binary, args);
} catch (error) {
  fail(error);
}
