export {
  AcpLlmAgentNotFoundError,
  AcpLlmAuthRequiredError,
  AcpLlmError,
  type AcpLlmErrorCode,
  AcpLlmRateLimitError,
  AcpLlmTurnTimeoutError,
} from "../errors.ts";
export type { Activity, Info, Quota, Report } from "../rpc/protocol.ts";
export type { AcpLlmPermissionDecision, AcpLlmPermissionRequest } from "./permissions.ts";
export { type AcpLlmProvider, createAcpLlm } from "./provider.ts";
export {
  type AcpLlmHandle,
  type AcpLlmModels,
  AcpLlmRuntime,
  type AcpLlmRuntimeSettings,
} from "./runtime.ts";
export type {
  AcpLlmMcpServer,
  AcpLlmModelOptions,
  AcpLlmSettings,
  AcpLlmTarget,
} from "./settings.ts";
