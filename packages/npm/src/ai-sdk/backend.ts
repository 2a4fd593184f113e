// What one provider has open: a client for each agent, the running turns, and the chosen options.
import { AcpLlmError } from "../errors.ts";
import type * as rpc from "../rpc/protocol.ts";
import type { AcpLlmRuntime, Client } from "./runtime.ts";
import { type AcpLlmSettings, type AcpLlmTarget, toOpen, toSession } from "./settings.ts";
import { type Route, Turn } from "./turn.ts";

export class Backend {
  readonly settings: AcpLlmSettings;
  readonly #runtime: AcpLlmRuntime;
  readonly #clients = new Map<string | undefined, Promise<Client>>();
  /** With the key of each one's target. */
  readonly #turns = new Map<Turn, string>();
  /** By the key of their target, each with the client that has been told. */
  readonly #options = new Map<string, Map<string, { value: string; told: Client }>>();

  constructor(runtime: AcpLlmRuntime, settings: AcpLlmSettings) {
    this.settings = settings;
    this.#runtime = runtime;
    // A wrong setting fails here, where the caller wrote it.
    toOpen(settings);
    toSession(settings, {});
  }

  session(target: AcpLlmTarget): rpc.SessionChoice | undefined {
    return toSession(this.settings, target);
  }

  /** A client that failed to open, or whose process has died, is opened again. */
  async client({ agent = this.settings.agent }: AcpLlmTarget): Promise<Client> {
    const known = this.#clients.get(agent);
    const opening = known ?? this.#openClient(agent);
    this.#clients.set(agent, opening);
    const forget = () => this.#clients.get(agent) === opening && this.#clients.delete(agent);
    try {
      const client = await opening;
      if (client.connection.isOpen || !known) return client;
    } catch (error) {
      forget();
      throw error;
    }
    forget();
    return this.client({ agent });
  }

  async setOption(target: AcpLlmTarget, id: string, value: string) {
    const [told, key] = [await this.client(target), this.#key(target)];
    const session = this.session(target);
    await told.connection.call("set_option", { client: told.client, session, id, value });
    this.#options.set(key, (this.#options.get(key) ?? new Map()).set(id, { value, told }));
  }

  /** `asked` has the ids of the approvals that the conversation was asked for. */
  begin(target: AcpLlmTarget, request: rpc.Request, asked: unknown[]): Turn {
    const turn = new Turn(this.settings, request.tools ?? [], this.#route(target, request, asked));
    this.#turns.set(turn, this.#key(target));
    void turn.ended.then(() => this.#turns.delete(turn));
    return turn;
  }

  /** The turn that waits for this approval. */
  waitingFor(approvalId: string): Turn {
    for (const turn of this.#turns.keys()) if (turn.approvalId === approvalId) return turn;
    throw new AcpLlmError(
      "invalid_input",
      "no turn waits for this tool approval: it has ended, or belongs to another provider or " +
        "process. Send a new message instead",
    );
  }

  async cancel(target?: AcpLlmTarget) {
    const turns = [...this.#turns].filter(([, key]) => !target || key === this.#key(target));
    await Promise.all(turns.map(([turn]) => turn.cancel()));
  }

  async close() {
    await this.cancel();
    const clients = [...this.#clients.values()];
    this.#clients.clear();
    this.#options.clear();
    for (const client of await Promise.allSettled(clients)) {
      if (client.status === "fulfilled") await this.#runtime.release(client.value);
    }
  }

  async #openClient(agent: string | undefined): Promise<Client> {
    const client = await this.#runtime.open(toOpen({ ...this.settings, agent }));
    for (const notice of client.notices) this.settings.onNotice?.(notice);
    return client;
  }

  async #route(target: AcpLlmTarget, request: rpc.Request, asked: unknown[]): Promise<Route> {
    const [client, key] = [await this.client(target), this.#key(target)];
    // A turn that waits for an approval holds its session, and this call has moved on from it.
    for (const [turn, itsKey] of this.#turns) {
      if (turn.approvalId === undefined) continue;
      if (turn.holdsSession ? itsKey === key : asked.includes(turn.approvalId)) await turn.cancel();
    }
    for (const [id, { value, told }] of this.#options.get(key) ?? []) {
      if (told !== client) request.options = { [id]: value, ...request.options };
    }
    // An approval request must follow the parts that came before it.
    const gather = request.whole_text && !this.settings.requestApproval;
    const params = { client: client.client, session: this.session(target), request, gather };
    return { connection: client.connection, params };
  }

  #key({ agent = this.settings.agent, sessionKey = this.settings.sessionKey }: AcpLlmTarget) {
    return JSON.stringify([agent, sessionKey]);
  }
}
