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
