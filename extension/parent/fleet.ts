import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { NatsConnection } from "@nats-io/transport-node";
import type * as api from "./api.gen.ts";

interface Verbs {
  spawn: [api.SpawnRequest, api.Run];
  wait: [api.WaitRequest, api.Run];
  cancel: [api.CancelRequest, api.Run];
  result: [api.RunRequest, api.Result];
}

const REPLY_MS = 60_000;
const RETRY_MS = 100;
const MAX_RETRIES = 300;
/** How long quitting waits for foreground runs to be cancelled. */
const FAREWELL_MS = 5000;

/** The fleet declined a request, and says why. */
export class Refusal extends Error {
  readonly code: string;

  constructor({ code, message }: api.FleetError) {
    super(`${code}: ${message}`);
    this.code = code;
  }
}

interface Link {
  nats: NatsConnection;
  envDir: string;
}

/** The connection to the daemon: opened at first use, and again after a daemon restart. */
export class Fleet {
  readonly #leaving = new AbortController();
  readonly #calls = new Set<Promise<unknown>>();
  #link: Promise<Link> | undefined;
  #closed = false;

  /**
   * Runs one tool call. Its signal also fires when the conversation closes, which
   * waits for the call. A new call may start a daemon; a reconnect respects `pifleet stop`.
   */
  async use<T>(signal: AbortSignal | undefined, call: (envDir: string, signal: AbortSignal) => Promise<T>): Promise<T> {
    const signals = signal ? [signal, this.#leaving.signal] : [this.#leaving.signal];
    const running = this.#connect("start").then(({ envDir }) => call(envDir, AbortSignal.any(signals)));
    this.#calls.add(running);
    try {
      return await running;
    } finally {
      this.#calls.delete(running);
    }
  }

  /** Sends a request until it is answered. Every verb is safe to repeat. */
  async request<V extends keyof Verbs>(verb: V, request: Verbs[V][0]): Promise<Verbs[V][1]> {
    for (let retries = 0; ; retries++) {
      try {
        const { nats } = await this.#connect("reconnect");
        const reply = await nats.request(`pifleet.api.v1.${verb}`, JSON.stringify(request), { timeout: REPLY_MS });
        if (reply.headers?.has("Nats-Service-Error-Code")) throw new Refusal(reply.json<api.ErrorReply>().error);
        return reply.json();
      } catch (error) {
        const final = error instanceof Refusal && error.code !== "unavailable";
        if (final || this.#closed || retries === MAX_RETRIES) throw error;
        await pause(RETRY_MS);
      }
    }
  }

  async close(): Promise<void> {
    this.#leaving.abort();
    await Promise.race([Promise.allSettled(this.#calls), pause(FAREWELL_MS, undefined, { ref: false })]);
    this.#closed = true;
    await this.#link?.then(({ nats }) => nats.close()).catch(() => {});
  }

  #connect(purpose: "start" | "reconnect"): Promise<Link> {
    if (this.#closed) return Promise.reject(new Error("the conversation has closed"));
    const forget = () => {
      this.#link = undefined;
    };
    if (!this.#link) {
      this.#link = link(purpose);
      this.#link.then(({ nats }) => nats.closed()).then(forget, forget);
    }
    return this.#link;
  }
}

/** Asks the binary for the way in: only it can tell that the port is the daemon's. */
async function link(purpose: "start" | "reconnect"): Promise<Link> {
  const [{ url, user, password, envDir }, { connect }] = await Promise.all([
    pifleet<api.Connection>("connect", `--reconnect=${purpose === "reconnect"}`),
    import("@nats-io/transport-node"),
  ]);
  return { envDir, nats: await connect({ servers: url, user, pass: password, reconnect: false }) };
}

async function pifleet<T>(...args: string[]): Promise<T> {
  const { binary } = JSON.parse(await readFile(join(import.meta.dirname, "pifleet.json"), "utf8"));
  const env = { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() };
  try {
    return JSON.parse((await promisify(execFile)(binary, [...args, "--json"], { env })).stdout);
  } catch (error) {
    const { stderr, message } = error as { stderr?: string; message: string };
    if (stderr?.startsWith('{"error"')) throw new Refusal(JSON.parse(stderr).error);
    throw new Refusal({
      code: "not_installed",
      message: `cannot run ${binary} (${message}); run \`pifleet install\` again`,
    });
  }
}
