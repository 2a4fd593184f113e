// The SDK sends a conversation whole, where a stored session takes only what is new.
import type * as rpc from "../rpc/protocol.ts";

/**
 * The messages to add to a stored session. There are none if the call brings a history that the
 * session does not end with, since that is another conversation.
 */
export async function newMessages(
  messages: rpc.Message[],
  stored: () => Promise<rpc.Message[]>,
): Promise<rpc.Message[] | undefined> {
  const end = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  if (end === 0) return messages;
  if (end === messages.length) return undefined;
  const start = messages.findIndex(({ role }) => role !== "system");
  const earlier = messages.slice(start, end).map(gist);
  const known = (await stored()).slice(-earlier.length).map(gist);
  if (earlier.some((message, index) => message !== known[index])) return undefined;
  return [...messages.slice(0, start), ...messages.slice(end)];
}

/**
 * The SDK may never send a call's result, as when it stops after one step. A session that ends
 * with such calls takes no new message until they have results.
 */
export function afterOpenCalls(messages: rpc.Message[], stored: rpc.Message[]): rpc.Message[] {
  const calls = stored.at(-1)?.parts.flatMap((part) => part.tool_call ?? []) ?? [];
  const answers = messages.some(({ parts }) => parts.some((part) => part.tool_result));
  if (calls.length === 0 || answers) return messages;
  const content = [{ text: "The caller sent no result. It may or may not have run the tool." }];
  const parts = calls.map(({ id }) => ({ tool_result: { call_id: id, content, is_error: true } }));
  const start = messages.findIndex(({ role }) => role !== "system");
  // Without an end to that turn, the new message would reach the agent as a part of it.
  const ending: rpc.Message = { role: "assistant", parts: [], cancelled: true };
  return messages.toSpliced(start, 0, { role: "user", parts }, ending);
}

/** What is left of a message after it has been through the SDK, or an app's own storage. */
function gist({ role, parts }: rpc.Message): string {
  let text = "";
  const others = [];
  for (const part of parts) {
    if (part.text !== undefined) text += part.text;
    else if (part.tool_call) others.push(part.tool_call.id);
    else if (part.tool_result) others.push(part.tool_result.call_id);
    else if (part.image) others.push(part.image.base64);
    else if (part.audio) others.push(part.audio.base64);
    else if (part.file) others.push(part.file.media.base64);
  }
  return JSON.stringify([role, text.trim(), others.sort()]);
}
