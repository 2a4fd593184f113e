// Finds the binary in the package that npm installed for this platform.
import { createRequire } from "node:module";
import { AcpLlmError } from "./errors.ts";

export const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];
export const THIS_PLATFORM = `${process.platform}-${process.arch}`;

export function binaryName(platform: string): string {
  return platform.startsWith("win32") ? "acp-llm.exe" : "acp-llm";
}

export function findBinary(): string {
  const name = `acp-llm-${THIS_PLATFORM}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/${binaryName(THIS_PLATFORM)}`);
  } catch (cause) {
    const message = PLATFORMS.includes(THIS_PLATFORM)
      ? `the package ${name}, which holds the binary, is missing; install it beside acp-llm`
      : `there is no binary for ${THIS_PLATFORM}; build one with cargo`;
    throw new AcpLlmError("binary_unusable", message, { cause });
  }
}
