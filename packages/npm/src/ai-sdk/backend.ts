// What one provider has open: a client for each agent, the running turns, and the chosen options.
import { resolve } from "node:path";
import type { LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import type * as rpc from "../rpc/protocol.ts";
import { moveOn, register } from "./approvals.ts";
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

  begin(target: AcpLlmTarget, request: rpc.Request, prompt: Prompt): Turn {
    const stored = this.#storedKey(target);
    const route = this.#route(target, request, () => moveOn(prompt, stored));
    const turn = new Turn(this.settings, request.tools ?? [], route);
    register(turn, stored);
    this.#turns.set(turn, this.#key(target));
    void turn.ended.then(() => this.#turns.delete(turn));
    return turn;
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

  async #route(
    target: AcpLlmTarget,
    request: rpc.Request,
    clearWay: () => Promise<string[]>,
  ): Promise<Route> {
    const [client, key] = [await this.client(target), this.#key(target)];
    const notices = await clearWay();
    for (const [id, { value, told }] of this.#options.get(key) ?? []) {
      if (told !== client) request.options = { [id]: value, ...request.options };
    }
    // An approval request must follow the parts that came before it.
    const gather = request.whole_text && !this.settings.requestApproval;
    const params = { client: client.client, session: this.session(target), request, gather };
    return { connection: client.connection, params, notices };
  }

  /** Equal for the targets of any providers that add to the same stored session. */
  #storedKey(target: AcpLlmTarget): string | undefined {
    const session = this.session(target);
    if (!session) return undefined;
    const { stateDir, cwd = ".", plain, agent } = this.settings;
    const name = session.name ?? session.resume ?? [target.agent ?? agent, plain || resolve(cwd)];
    return JSON.stringify([stateDir && resolve(stateDir), name]);
  }

  #key({ agent = this.settings.agent, sessionKey = this.settings.sessionKey }: AcpLlmTarget) {
    return JSON.stringify([agent, sessionKey]);
  }
}
