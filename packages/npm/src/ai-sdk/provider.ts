// `createAcpLlm`: models, and the controls of their sessions.
import type { LanguageModelV4, ProviderV4 } from "@ai-sdk/provider";
import { AcpLlmError } from "../errors.ts";
import type * as rpc from "../rpc/protocol.ts";
import { Backend } from "./backend.ts";
import { createModel } from "./model.ts";
import { type AcpLlmHandle, type AcpLlmModels, AcpLlmRuntime, modelsOf } from "./runtime.ts";
import type { AcpLlmModelOptions, AcpLlmSettings, AcpLlmTarget } from "./settings.ts";

export interface AcpLlmProvider extends ProviderV4 {
  (modelId?: string, options?: AcpLlmModelOptions): LanguageModelV4;
  /** Without an id, it is the session's model. */
  languageModel(modelId?: string, options?: AcpLlmModelOptions): LanguageModelV4;
  languageModel(options: AcpLlmModelOptions): LanguageModelV4;
  readonly runtime: AcpLlmRuntime;
  /** Starts the agent and opens its session, without a prompt. */
  prepare(target?: AcpLlmTarget): Promise<AcpLlmHandle>;
  /** The agent's models, if it lists any. */
  getModels(target?: AcpLlmTarget): Promise<AcpLlmModels | undefined>;
  /** Changes the mode from the next turn on. */
  setMode(mode: string, target?: AcpLlmTarget): Promise<void>;
  /** Changes an option, such as `model` or `reasoning_effort`, from the next turn on. */
  setConfigOption(key: string, value: string, target?: AcpLlmTarget): Promise<void>;
  /** Ends the target's running turns, or all of them. Each returns its answer so far. */
  cancel(reason?: string, target?: AcpLlmTarget): Promise<void>;
  /** Removes the stored session, so that the next call begins anew. */
  removeSession(target?: AcpLlmTarget): Promise<void>;
  /** How much of the agent's plan is used. */
  quota(target?: AcpLlmTarget): Promise<rpc.Quota>;
  /** What is wrong with the agent, found without a prompt. */
  doctor(target?: AcpLlmTarget): Promise<rpc.Report & { ok: boolean }>;
  /** Ends the turns and the agents. Stored sessions stay, and a later call starts again. */
  close(reason?: string): Promise<void>;
}

export function createAcpLlm(settings: AcpLlmSettings = {}): AcpLlmProvider {
  if (settings.runtime && settings.binary) {
    throw new AcpLlmError("invalid_input", "with a `runtime`, give `binary` to that runtime");
  }
  const runtime = settings.runtime ?? new AcpLlmRuntime({ binary: settings.binary });
  const onPermissionRequest = settings.onPermissionRequest ?? runtime.settings.onPermissionRequest;
  const backend = new Backend(runtime, { ...settings, onPermissionRequest });

  function languageModel(first?: string | AcpLlmModelOptions, options: AcpLlmModelOptions = {}) {
    return typeof first === "object"
      ? createModel(backend, undefined, first)
      : createModel(backend, first, options);
  }

  async function info(target: AcpLlmTarget) {
    const { connection, client } = await backend.client(target);
    return connection.call("info", { client, session: backend.session(target) });
  }

  async function prepare(target: AcpLlmTarget = {}): Promise<AcpLlmHandle> {
    const { connection, client, agent } = await backend.client(target);
    const session = backend.session(target);
    await connection.call("prepare", { client, session });
    return { agent, sessionKey: session?.name ?? undefined, info: () => info(target) };
  }
  runtime.prepareDefault ??= prepare;

  const members: Pick<AcpLlmProvider, keyof AcpLlmProvider> = {
    specificationVersion: "v4",
    languageModel,
    embeddingModel: () => noSuchModel("embedding"),
    imageModel: () => noSuchModel("image"),
    runtime,
    prepare,
    getModels: async (target = {}) => modelsOf(await info(target)),
    setMode: (mode, target = {}) => backend.setOption(target, "mode", mode),
    setConfigOption: (key, value, target = {}) => backend.setOption(target, key, value),
    cancel: (_reason, target) => backend.cancel(target),
    async removeSession(target = {}) {
      const session = backend.session(target);
      if (!session) return;
      await backend.cancel(target);
      const { connection, client } = await backend.client(target);
      const { notices } = await connection.call("session/remove", { client, session });
      for (const notice of notices) settings.onNotice?.(notice);
    },
    async quota(target = {}) {
      const { connection, client } = await backend.client(target);
      return connection.call("quota", { client });
    },
    async doctor(target = {}) {
      const { connection, client } = await backend.client(target);
      const report = await connection.call("doctor", { client });
      return { ...report, ok: !report.problem };
    },
    close: () => backend.close(),
  };
  return Object.assign(languageModel.bind(undefined), members);
}

function noSuchModel(kind: string): never {
  throw new AcpLlmError(
    "unsupported",
    `an agent has no ${kind} model; use another provider for it`,
  );
}
