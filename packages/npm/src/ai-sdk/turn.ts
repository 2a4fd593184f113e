// One `stream` request. It outlives a call of the SDK's if it stops for a tool approval.
import { randomUUID } from "node:crypto";
import type { LanguageModelV4StreamPart as StreamPart } from "@ai-sdk/provider";
import type { Connection, Listener } from "../rpc/connection.ts";
import type * as rpc from "../rpc/protocol.ts";
import { PartWriter } from "./parts.ts";
import { askCallback } from "./permissions.ts";
import type { AcpLlmSettings } from "./settings.ts";

/** How many batches of events may wait to be read. */
const WINDOW = 16;

interface Question {
  id: string;
  activity: rpc.Activity;
  signal: AbortSignal;
  decide(decision: rpc.Decision): void;
}

type Item =
  | { events: rpc.Event[] }
  | { question: Question }
  | { response: Partial<rpc.Response> }
  | { error: unknown };

export interface Route {
  connection: Connection;
  params: rpc.Turn;
  /** What was done to make way for the turn. */
  notices: string[];
}

export class Turn implements Listener {
  readonly ended: Promise<void>;
  readonly writer: PartWriter;
  /** Whether it adds to a stored session. That is known once the agent asks for a permission. */
  holdsSession = false;
  readonly #settings: AcpLlmSettings;
  readonly #items: Item[] = [];
  #wake = () => {};
  #request: { connection: Connection; id: number } | undefined;
  #question: Question | undefined;
  #unacknowledged = 0;
  #isCancelled = false;

  constructor(settings: AcpLlmSettings, tools: rpc.Tool[], route: Promise<Route>) {
    this.#settings = settings;
    this.writer = new PartWriter(tools, settings.onNotice);
    this.ended = this.#send(route).then(
      (response) => this.#push({ response }),
      (error) => this.#push({ error }),
    );
  }

  /** The id of the approval that the SDK has been asked for. */
  get approvalId(): string | undefined {
    return this.#question?.id;
  }

  /** The next parts. A step ends with a `finish` part, or by throwing. */
  async read(): Promise<StreamPart[]> {
    let item = this.#items.shift();
    for (; !item; item = this.#items.shift()) {
      await this.#hold(new Promise<void>((wake) => (this.#wake = wake)));
    }
    if ("error" in item) throw item.error;
    if ("response" in item) return this.writer.finish(item.response);
    if ("events" in item) {
      this.#acknowledge();
      return this.writer.events(item.events);
    }
    if (item.question.signal.aborted || this.#isCancelled) return [];
    this.#question = item.question;
    return this.writer.askApproval(item.question.id, item.question.activity);
  }

  answer(isApproved: boolean) {
    if (!this.#question) return;
    if (!isApproved) this.writer.deny(this.#question.activity.id);
    this.#question.decide(isApproved ? "allow_once" : "reject_once");
    this.#question = undefined;
  }

  cancel(): Promise<void> {
    this.#isCancelled = true;
    this.#request?.connection.notify("cancel", { id: this.#request.id });
    return this.#hold(this.ended);
  }

  /** Cancels, and fails the reader at once. */
  abort(reason: unknown) {
    this.#items.unshift({ error: reason });
    this.#wake();
    void this.cancel();
  }

  onEvents(events: rpc.Event[]) {
    this.#push({ events });
  }

  async onPermission(request: rpc.Permission, signal: AbortSignal): Promise<rpc.Decision | null> {
    const { onPermissionRequest, requestApproval } = this.#settings;
    this.holdsSession = request.session_name != null;
    try {
      const decision =
        onPermissionRequest && (await askCallback(onPermissionRequest, request, signal));
      if (decision) return decision;
    } catch (error) {
      if (!signal.aborted)
        process.emitWarning(`onPermissionRequest failed, so it refused: ${error}`);
      throw error;
    }
    if (!requestApproval || request.approved_by_policy) return null;
    return new Promise((decide) => {
      signal.addEventListener("abort", () => decide("reject_once"));
      this.#push({ question: { id: randomUUID(), activity: request.activity, signal, decide } });
    });
  }

  async #send(route: Promise<Route>): Promise<Partial<rpc.Response>> {
    const { connection, params, notices } = await route;
    for (const notice of notices) this.writer.tell(notice);
    if (this.#isCancelled) return { finish_reason: "cancelled" };
    const { id, reply } = connection.begin("stream", { ...params, window: WINDOW }, this);
    this.#request = { connection, id };
    // A reader that began to wait before there was a connection must now hold it.
    this.#wake();
    return reply;
  }

  #push(item: Item) {
    this.#items.push(item);
    this.#wake();
  }

  /** Only a waiting reader keeps Node alive, so a stream that is left unread does not. */
  #hold<T>(promise: Promise<T>): Promise<T> {
    return this.#request?.connection.hold(promise) ?? promise;
  }

  #acknowledge() {
    if (++this.#unacknowledged < WINDOW / 2 || !this.#request) return;
    this.#request.connection.notify("ack", { id: this.#request.id, count: this.#unacknowledged });
    this.#unacknowledged = 0;
  }
}
