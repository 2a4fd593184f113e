// One `acp-llm rpc` process and its pool of agents, which providers can share.
import { findBinary } from "../binary.ts";
import { AcpLlmError } from "../errors.ts";
import { Connection } from "../rpc/connection.ts";
import type * as rpc from "../rpc/protocol.ts";
import type { PermissionCallback } from "./permissions.ts";
import { HINTS, withOurNames } from "./settings.ts";

export interface AcpLlmRuntimeSettings {
  /** The acp-llm binary to run, in place of the packaged one. */
  binary?: string;
  /** The callback of the providers that have none of their own. */
  onPermissionRequest?: PermissionCallback;
}

/** A session that `prepare` has opened. */
export interface AcpLlmHandle {
  agent: string;
  sessionKey: string | undefined;
  /** The agent's capabilities, options and commands. */
  info(): Promise<rpc.Info>;
}

export interface AcpLlmModels {
  availableModelIds: string[];
  currentModelId: string;
}

/** An open client of the protocol. */
export interface Client extends rpc.Opened {
  connection: Connection;
}

/** The process starts with the first call of a provider, and ends when the last one closes. */
export class AcpLlmRuntime {
  /** @internal */
  readonly settings: AcpLlmRuntimeSettings;
  /** @internal */
  prepareDefault: (() => Promise<AcpLlmHandle>) | undefined;
  #connection: Connection | undefined;
  readonly #clients = new Set<Client>();
  #lastChange: Promise<unknown> = Promise.resolve();

  constructor(settings: AcpLlmRuntimeSettings = {}) {
    this.settings = settings;
  }

  /** What an agent can do. Without a handle, it is the agent of the first provider. */
  async getCapabilities({ handle }: { handle?: AcpLlmHandle } = {}) {
    const { capabilities, options } = await this.#info(handle);
    return { ...capabilities, configOptionKeys: options.map(({ id }) => id) };
  }

  /** A session's models, and the present value of each option. */
  async getStatus({ handle }: { handle?: AcpLlmHandle } = {}) {
    const info = await this.#info(handle);
    const options = Object.fromEntries(info.options.map(({ id, current }) => [id, current]));
    return { models: modelsOf(info), options };
  }

  /** @internal */
  open(params: rpc.Open): Promise<Client> {
    return this.#inTurn(async () => {
      if (!this.#connection?.isOpen) {
        this.#clients.clear();
        this.#connection = await Connection.open(this.settings.binary ?? findBinary(), HINTS);
      }
      const [connection, [other]] = [this.#connection, this.#clients];
      try {
        const shared = { ...params, shares_pool_with: other?.client };
        const opened = await connection.call("client/open", shared).catch(withOurNames);
        const client = { ...opened, connection };
        this.#clients.add(client);
        return client;
      } finally {
        if (this.#clients.size === 0) await connection.close();
      }
    });
  }

  /** @internal */
  release(client: Client): Promise<void> {
    return this.#inTurn(async () => {
      const { connection } = client;
      if (!this.#clients.delete(client) || !connection.isOpen) return;
      await connection.call("client/close", { client: client.client });
      if (this.#clients.size === 0) await connection.close();
    });
  }

  /** Clients open and close one at a time, since each shares the pool of one that is open. */
  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const done = this.#lastChange.then(change);
    this.#lastChange = done.catch(() => {});
    return done;
  }

  async #info(given: AcpLlmHandle | undefined): Promise<rpc.Info> {
    const handle = given ?? (await this.prepareDefault?.());
    if (!handle) throw new AcpLlmError("invalid_input", "give this runtime to a provider first");
    return handle.info();
  }
}

export function modelsOf({ models }: rpc.Info): AcpLlmModels | undefined {
  if (!models) return undefined;
  return { availableModelIds: models.choices.map(({ id }) => id), currentModelId: models.current };
}
