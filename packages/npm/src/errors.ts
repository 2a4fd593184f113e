// The package's errors, and the protocol's errors as those.
import type { ErrorKind, Error as ProtocolError, Response } from "./rpc/protocol.ts";

/** One of the library's kinds of error, or a failure of the binary itself. */
export type AcpLlmErrorCode = ErrorKind | "binary_unusable" | "binary_exited" | "protocol_mismatch";

/** Any failure of a call. */
export class AcpLlmError extends Error {
  override name = "AcpLlmError";
  readonly code: AcpLlmErrorCode;
  /** Whether the prompt may have reached the agent, so that a retry could repeat its effects. */
  readonly mayHaveActed: boolean;
  /** When the limit that was reached resets. */
  readonly resetsAt: Date | undefined;
  readonly #details: Partial<ProtocolError>;

  constructor(
    code: AcpLlmErrorCode,
    message: string,
    { cause, ...details }: ErrorOptions & Partial<ProtocolError> = {},
  ) {
    super(message, cause === undefined ? {} : { cause });
    this.code = code;
    this.mayHaveActed = details.may_have_acted ?? false;
    this.resetsAt = details.resets_at ? new Date(details.resets_at) : undefined;
    this.#details = details;
  }

  /** The answer so far. It is a getter, so that logging the error does not log the answer. */
  get partial(): Response | undefined {
    return this.#details.partial ?? undefined;
  }

  /** The end of what the agent wrote to stderr. */
  get stderr(): string {
    return this.#details.stderr ?? "";
  }

  /** The JSON-RPC code and data of the agent's own error. */
  get agentError(): { code: number; data: unknown } | undefined {
    const { code, data } = this.#details;
    return code == null ? undefined : { code, data };
  }
}

/** The agent is unknown, or its program cannot be found, installed or started. */
export class AcpLlmAgentNotFoundError extends AcpLlmError {
  override name = "AcpLlmAgentNotFoundError";
}

/** The agent has no valid login. */
export class AcpLlmAuthRequiredError extends AcpLlmError {
  override name = "AcpLlmAuthRequiredError";
}

/** `turnTimeoutMs` or another deadline has passed. */
export class AcpLlmTurnTimeoutError extends AcpLlmError {
  override name = "AcpLlmTurnTimeoutError";
}

/** A rate limit, the plan's limit or `maxQuota` was reached. */
export class AcpLlmRateLimitError extends AcpLlmError {
  override name = "AcpLlmRateLimitError";
}

const CLASSES: Partial<Record<ErrorKind, typeof AcpLlmError>> = {
  agent_not_found: AcpLlmAgentNotFoundError,
  login_needed: AcpLlmAuthRequiredError,
  timed_out: AcpLlmTurnTimeoutError,
  rate_limited: AcpLlmRateLimitError,
};

export function toError(error: ProtocolError): AcpLlmError {
  const cause = error.sources?.length ? new Error(error.sources.join(": ")) : undefined;
  return new (CLASSES[error.kind] ?? AcpLlmError)(error.kind, error.message, { ...error, cause });
}
