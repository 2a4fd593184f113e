// The permission callback, in the shape that acpx-ai-provider gave it.
import type * as rpc from "../rpc/protocol.ts";

/** The agent asks whether it may use one of its own tools. */
export interface AcpLlmPermissionRequest {
  /** The agent's id for the session. */
  sessionId: string;
  /** The kind that the agent declared, such as `read`, `edit` or `execute`. */
  inferredKind: string;
  /** The ACP request. Its tool call also has the `title` and `input` that were sent earlier. */
  raw: {
    toolCall: { title: string; input: unknown; [key: string]: unknown };
    [key: string]: unknown;
  };
  /** The use, with all that the agent has said of it. */
  activity: rpc.Activity;
  /** Whether `permissionMode` would approve it. */
  approvedByPolicy: boolean;
  /** The rule of the user's own that guards it. */
  guard: string | undefined;
}

/** With `undefined`, `permissionMode` decides. */
export type AcpLlmPermissionDecision = { outcome: rpc.Decision } | undefined;

export type PermissionCallback = (
  request: AcpLlmPermissionRequest,
  context: { signal: AbortSignal },
) => AcpLlmPermissionDecision | Promise<AcpLlmPermissionDecision>;

export async function askCallback(
  callback: PermissionCallback,
  { session_id, activity, approved_by_policy, guard, raw }: rpc.Permission,
  signal: AbortSignal,
): Promise<rpc.Decision | null> {
  const { title, input, kind } = activity;
  const given = raw as { toolCall?: object };
  const request = {
    sessionId: session_id,
    inferredKind: kind,
    raw: { ...given, toolCall: { ...given.toolCall, title, input } },
    activity,
    approvedByPolicy: approved_by_policy,
    guard: guard ?? undefined,
  };
  const decision = await callback(request, { signal });
  if (decision == null) return null;
  // A `false` or a bare "reject_once" must not be taken for "let the policy decide".
  if (typeof decision.outcome !== "string") throw new Error("it must return { outcome }");
  return decision.outcome;
}
