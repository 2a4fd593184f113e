// JSON-RPC with one `acp-llm rpc`; docs/reference/rpc.md has the protocol.
import { AcpLlmError, toError } from "../errors.ts";
import { Child } from "./child.ts";
import type * as rpc from "./protocol.ts";
import { PROTOCOL } from "./protocol.ts";

type Methods = rpc.Protocol["methods"];
type Method = {
  [M in keyof Methods]: "result" extends keyof Methods[M] ? M : never;
}[keyof Methods];
type Notification = Exclude<keyof Methods, Method>;

type Incoming =
  | { method: "events"; params: rpc.Events }
  | { method: "permission"; id: rpc.Id; params: rpc.Permission }
  | { method: "cancel"; params: rpc.Cancel }
  | { method?: undefined; id: rpc.Id; result?: unknown; error?: rpc.Fault };

/** Takes what arrives for a turn before its reply. */
export interface Listener {
  onEvents(events: rpc.Event[]): void;
  onPermission(request: rpc.Permission, signal: AbortSignal): Promise<rpc.Decision | null>;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  listener: Listener | undefined;
}

export class Connection {
  readonly #child: Child;
  readonly #pending = new Map<rpc.Id, Pending>();
  readonly #questions = new Map<rpc.Id, AbortController>();
  #lastId = 0;
  #failure: AcpLlmError | undefined;

  private constructor(binary: string) {
    this.#child = new Child(binary, (line) => {
      try {
        this.#take(JSON.parse(line));
      } catch (cause) {
        const message = `${binary} does not speak acp-llm's protocol; check the setting \`binary\``;
        this.#fail(new AcpLlmError("protocol_mismatch", message, { cause, may_have_acted: true }));
        void this.#child.end();
      }
    });
    void this.#child.ended.then((error) => this.#fail(error));
  }

  static async open(binary: string, hints: rpc.Hints): Promise<Connection> {
    const connection = new Connection(binary);
    const mismatch = (reason: string) =>
      new AcpLlmError(
        "protocol_mismatch",
        `this package needs protocol ${PROTOCOL}, which ${binary} does not speak: ${reason}`,
      );
    try {
      const { protocol, version } = await connection.call("initialize", {
        protocol: PROTOCOL,
        hints,
      });
      if (protocol === PROTOCOL) return connection;
      throw mismatch(`acp-llm ${version} speaks ${protocol}; install the same version of both`);
    } catch (error) {
      await connection.close();
      const isRefusal = error instanceof AcpLlmError && error.code === "invalid_input";
      throw isRefusal ? mismatch(error.message) : error;
    }
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  call<M extends Method>(method: M, params: Methods[M]["params"]): Promise<Methods[M]["result"]> {
    return this.hold(this.begin(method, params).reply);
  }

  /** Sends a request that does not by itself keep Node alive. */
  begin<M extends Method>(method: M, params: Methods[M]["params"], listener?: Listener) {
    const id = ++this.#lastId;
    const reply = new Promise<unknown>((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#send({ id, method, params });
      this.#pending.set(id, { resolve, reject, listener });
    });
    return { id, reply: reply as Promise<Methods[M]["result"]> };
  }

  notify<M extends Notification>(method: M, params: Methods[M]["params"]) {
    this.#send({ method, params });
  }

  /** Keeps Node alive until the promise settles. */
  hold<T>(promise: Promise<T>): Promise<T> {
    return this.#child.hold(promise);
  }

  close(): Promise<void> {
    this.#failure ??= new AcpLlmError("closed", "the provider was closed during this call");
    return this.#child.end();
  }

  #send(message: object) {
    if (this.isOpen) this.#child.write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  #take(message: Incoming) {
    switch (message.method) {
      case "events":
        this.#pending.get(message.params.id)?.listener?.onEvents(message.params.events);
        break;
      case "permission":
        void this.#answer(message.id, message.params);
        break;
      case "cancel":
        this.#questions.get(message.params.id)?.abort();
        break;
      case undefined: {
        const pending = this.#pending.get(message.id);
        if (message.error) pending?.reject(toError(message.error.data));
        else pending?.resolve(message.result);
        this.#pending.delete(message.id);
      }
    }
  }

  async #answer(id: rpc.Id, request: rpc.Permission) {
    const question = new AbortController();
    this.#questions.set(id, question);
    try {
      const listener = this.#pending.get(request.turn)?.listener;
      if (!listener) throw new Error("its turn has ended");
      this.#send({
        id,
        result: { decision: await listener.onPermission(request, question.signal) },
      });
    } catch (error) {
      this.#send({ id, error: { code: -32000, message: String(error) } });
    } finally {
      this.#questions.delete(id);
    }
  }

  #fail(error: AcpLlmError) {
    this.#failure ??= error;
    for (const { reject } of this.#pending.values()) reject(this.#failure);
    this.#pending.clear();
    for (const question of this.#questions.values()) question.abort();
  }
}
