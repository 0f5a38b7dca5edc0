import { AsyncLocalStorage } from "node:async_hooks";

/** What belongs to one child, and to all the asynchronous work that it starts. */
interface Scope {
  env: NodeJS.ProcessEnv;
  crashed(error: unknown): void;
}

export const scope = new AsyncLocalStorage<Scope>();

/**
 * Gives each child its own `process.env`, so that whatever it spawns by any
 * route carries its run's marker, and lays a stray error on the child that
 * caused it instead of letting it end the process.
 */
export function separateChildren(): void {
  const shared = process.env;
  Object.defineProperty(process, "env", {
    get: () => scope.getStore()?.env ?? shared,
    set: (env: NodeJS.ProcessEnv) => Object.assign(scope.getStore() ?? {}, { env }),
  });
  const blame = (error: unknown) => {
    console.error(error);
    scope.getStore()?.crashed(error);
  };
  process.on("uncaughtException", blame).on("unhandledRejection", blame);
}
