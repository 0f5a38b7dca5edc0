import { setTimeout as pause } from "node:timers/promises";
import type { NatsConnection } from "@nats-io/transport-node";
import type * as api from "./api.gen.ts";
import { pifleet, Refusal } from "./binary.ts";

interface Verbs {
  spawn: [api.SpawnRequest, api.Run];
  workflow: [api.WorkflowRequest, api.Run];
  preview: [api.WorkflowRequest, api.Workflow];
  resume: [api.ResumeRequest, api.Sent];
  get: [api.RunRequest, api.Run];
  list: [api.ListRequest, api.RunPage];
  wait: [api.WaitRequest, api.Run];
  cancel: [api.CancelRequest, api.Run];
  background: [api.RunRequest, api.Run];
  send: [api.SendRequest, api.Sent];
  warm: [api.WarmRequest, unknown];
  report: [api.ReportRequest, api.Report];
  inbox: [api.InboxRequest, api.Inbox];
  ack: [api.AckRequest, unknown];
  answer: [api.AnswerRequest, unknown];
  leave: [api.LeaveRequest, api.Farewell];
  schedule: [api.ScheduleRequest, api.Schedule];
  schedules: [api.SchedulesRequest, api.Schedules];
  handles: [api.HandlesRequest, api.Handles];
  status: [api.StatusRequest, api.Status];
}

const REPLY_MS = 60_000;
const RETRY_MS = 100;
const MAX_RETRIES = 300;

interface Link {
  nats: NatsConnection;
  envDir: string;
}

/** The connection to the daemon: opened at first use, and again after a daemon restart. */
export class Fleet {
  /** Hears the whole fleet's events while there is a connection. */
  hear: (event: api.FleetEvent) => void = () => {};

  readonly #linked: () => void;
  #link: Promise<Link> | undefined;
  #closed = false;

  constructor(linked: () => void) {
    this.#linked = linked;
  }

  get connected(): boolean {
    return this.#link !== undefined;
  }

  /** Starts a daemon if need be, which no request does after `pifleet stop`. Returns its folder for environments. */
  async start(): Promise<string> {
    return (await this.#connect("start").catch(() => this.#connect("start"))).envDir;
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
      this.#link.then(({ nats }) => {
        nats.subscribe("pifleet.events.v1.*.run.*", {
          callback: (error, event) => void (error || this.hear(event.json())),
        });
        this.#linked();
        return nats.closed().then(forget, forget);
      }, forget);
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
  return { envDir, nats: await connect({ servers: url, user, pass: password, reconnect: false, noAsyncTraces: true }) };
}
