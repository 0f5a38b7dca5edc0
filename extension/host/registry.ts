// Building Pi's model registry costs more than all the rest of a session.
import { join } from "node:path";
import type { Provider } from "@earendil-works/pi-ai";
import { getAgentDir, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { brokenExtension, describe } from "./failure.ts";
import { scope } from "./scope.ts";
import { stampOf } from "./stamp.ts";

/** Credentials may also come from outside Pi's files, as a cloud login does. */
const SHARED_FOR_MS = 10_000;

export type Registration = (runtime: ModelRuntime) => void;

/** Stands in for a registry while extensions load, and keeps what they register. */
export function recorder(registrations: Registration[], suspects: () => string): ModelRuntime {
  const method =
    (name: string) =>
    (...args: unknown[]) => {
      if (!name.startsWith("register")) return;
      registrations.push((real) => {
        try {
          Reflect.get(real, name).apply(real, args);
        } catch (error) {
          throw brokenExtension(`${suspects()}: ${describe(error).message}`);
        }
      });
    };
  return new Proxy({} as ModelRuntime, { get: (_, name) => method(String(name)) });
}

/** The registries of one host. */
export class Registries {
  readonly #llama: Provider | undefined;
  #shared: { files: string; until: number; runtime: Promise<ModelRuntime> } | undefined;

  constructor(llama: Provider | undefined) {
    this.#llama = llama;
  }

  /** For the children that load no extension that could change it. */
  shared(): Promise<ModelRuntime> {
    const files = stampOf(["auth.json", "models.json", "models-store.json"].map((name) => join(getAgentDir(), name)));
    if (this.#shared?.files !== files || Date.now() > this.#shared.until) {
      const shared = { files, until: Date.now() + SHARED_FOR_MS, runtime: scope.exit(() => this.own([])) };
      shared.runtime.catch(() => Object.assign(shared, { until: 0 }));
      this.#shared = shared;
    }
    return this.#shared.runtime;
  }

  async own(registrations: Registration[]): Promise<ModelRuntime> {
    const runtime = await ModelRuntime.create({ refreshOnCreate: false });
    // Registering a provider starts a refresh that nobody awaits, and that voids any other under
    // way, so that credentials seem to be missing. They are held back in favour of one at the end.
    const { refresh } = runtime;
    runtime.refresh = async () => ({ aborted: false, errors: new Map() });
    if (this.#llama) runtime.registerNativeProvider(this.#llama);
    for (const register of registrations) register(runtime);
    runtime.refresh = refresh;
    await runtime.refresh({ allowNetwork: false });
    return runtime;
  }
}
