// What a call means for the turns that wait for a tool approval, whichever provider began them.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { AcpLlmError } from "../errors.ts";
import { PROVIDER } from "./activity.ts";
import type { Turn } from "./turn.ts";

/** The running turns of this process, each with the key of its stored session, if it has one. */
const running = new Map<Turn, string | undefined>();

export function register(turn: Turn, session: string | undefined) {
  running.set(turn, session);
  void turn.ended.then(() => running.delete(turn));
}

/** Gives the answer with which `prompt` ends to its turn. Without one, the call is a new turn. */
export function answerApproval(prompt: LanguageModelV4Prompt): Turn | undefined {
  const { answer, isLast } = lastAnswerIn(prompt);
  const turn = answer && waitingFor(answer.approvalId);
  if (answer && isLast) {
    if (!turn) {
      throw invalid(
        "no turn waits for this tool approval: it has ended, or belongs to another process. " +
          "Answer it in that process, or send a new message once it has ended",
      );
    }
    turn.answer(answer.approved);
    if (answer.reason) turn.writer.tell(REASON_NOT_SENT);
    return turn;
  }
  if (turn && answer.approved) {
    throw invalid(
      "a message follows the tool approval, but the agent takes none in the middle of a turn. " +
        "It still waits: send the approval alone, and the message in the next call",
    );
  }
  const sinceUser = prompt.slice(prompt.findLastIndex(({ role }) => role === "user") + 1);
  if (askedIn(sinceUser).some(waitingFor)) {
    throw invalid(
      "the agent still waits for a tool approval, and this call brings no answer. The SDK " +
        "passes a tool-approval-response on only if it has `providerExecuted: true`",
    );
  }
  return undefined;
}

/** Cancels the waiting turns that a new one has moved on from, and gives the notices of that. */
export async function moveOn(prompt: LanguageModelV4Prompt, session: string | undefined) {
  const [asked, { answer }] = [askedIn(prompt), lastAnswerIn(prompt)];
  const notices: string[] = [];
  if (answer?.approved) {
    notices.push("the tool approval had no effect, because no turn of this process waits for it");
  } else if (answer?.reason) notices.push(REASON_NOT_SENT);
  for (const [turn, itsSession] of running) {
    if (turn.approvalId === undefined) continue;
    // Its session would stay locked until the turn's deadline.
    const isInTheWay = turn.holdsSession && itsSession === session;
    if (!isInTheWay && !asked.includes(turn.approvalId)) continue;
    notices.push("a turn that waited for a tool approval was cancelled, and that tool did not run");
    await turn.cancel();
  }
  return notices;
}

const REASON_NOT_SENT =
  "the `reason` of the tool approval did not reach the model, because ACP has no place for one; " +
  "say it in a message";

function waitingFor(approvalId: unknown): Turn | undefined {
  return [...running.keys()].find((turn) => turn.approvalId === approvalId);
}

/** The answer to a tool approval that came after the agent's last words. */
function lastAnswerIn(prompt: LanguageModelV4Prompt) {
  const since = prompt.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1);
  const answers = since.map(({ role, content }) =>
    role === "tool" ? content.findLast((it) => it.type === "tool-approval-response") : undefined,
  );
  return { answer: answers.findLast(Boolean), isLast: answers.at(-1) !== undefined };
}

function askedIn(prompt: LanguageModelV4Prompt): unknown[] {
  return prompt.flatMap(({ role, content }) =>
    role === "assistant"
      ? content.flatMap((part) => part.providerOptions?.[PROVIDER]?.approvalId ?? [])
      : [],
  );
}

function invalid(message: string): AcpLlmError {
  return new AcpLlmError("invalid_input", message);
}
