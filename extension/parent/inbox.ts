import { setTimeout as pause } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type * as api from "./api.gen.ts";
import type { Fleet } from "./fleet.ts";
import { detailsOf, Receipts } from "./receipts.ts";
import { unless } from "./unless.ts";

/** Spaces the requests, so that busy children cost the parent little. */
const PACE_MS = 100;
// Pi looks idle while a prompt is on its way in, and a wake-up then would get that prompt refused.
const START_QUIET_MS = 250;
const INPUT_QUIET_MS = 1000;

export interface Terminal {
  owner: string;
  terminal: string;
}

interface Listener {
  news(inbox: api.Inbox): void;
  lost(error: Error): void;
}

/** Watches the owner's inbox while anything is pending, and wakes an idle parent with what is due. */
export class Inbox {
  readonly receipts: Receipts;
  promptedAt = 0;

  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #fleet: Fleet;
  readonly #me: Terminal;
  readonly #listener: Listener;
  #serial = 0;
  #calls = 0;
  #quietUntil = Date.now() + START_QUIET_MS;
  #quietTimer: NodeJS.Timeout | undefined;
  #waking = false;
  /** Set by a run that the open request may know nothing of. */
  #expecting = false;
  #closed = false;
  /** Set while watching; aborting it replaces the open request. */
  #renewal: AbortController | undefined;
  /** Set while a Pi without a terminal stays for its results. */
  #drained: (() => void) | undefined;
  readonly #acks = new Set<Promise<unknown>>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, fleet: Fleet, me: Terminal, listener: Listener) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#fleet = fleet;
    this.#me = me;
    this.#listener = listener;
    this.receipts = new Receipts(pi, ctx);
  }

  /** Starts watching, or tells the fleet at once what has changed here. */
  watch(): void {
    if (this.#closed) return;
    if (this.#renewal) this.#renewal.abort();
    else void this.#watch();
  }

  /** Starts watching, or keeps at it, for a run that the fleet knows of already. */
  expect(): void {
    if (this.#renewal) this.#expecting = true;
    else this.watch();
  }

  /** Pi is idle during a command, which may yet take a result. No wake-up comes until that is done. */
  async during<T>(work: Promise<T>): Promise<T> {
    this.#calls++;
    try {
      return await work;
    } finally {
      if (--this.#calls === 0 && !this.#closed && this.#ctx.isIdle()) this.#renewal?.abort();
    }
  }

  prompted(): void {
    this.promptedAt = Date.now();
    this.#quietUntil = this.promptedAt + INPUT_QUIET_MS;
    this.#renewal?.abort();
  }

  /** Resolves when a Pi that exits with its run may go on: a wake-up is on its way, or nothing is pending. */
  async settled(stay: boolean): Promise<void> {
    this.commit();
    this.receipts.release();
    this.#waking = false;
    this.#quietUntil = 0;
    this.#renewal?.abort();
    if (!stay || !this.#renewal) return;
    await new Promise<void>((resolve) => {
      this.#drained = resolve;
    });
    this.#drained = undefined;
  }

  /** Acknowledges what the session now holds. If that fails the result comes again, and is recognised. */
  commit(turnEnded = false): boolean {
    const results = this.#closed ? [] : this.receipts.commit(turnEnded);
    if (results.length === 0) return false;
    const ack = this.#fleet.request("ack", { owner: this.#me.owner, results }).catch(() => {});
    this.#acks.add(ack);
    void ack.then(() => this.#acks.delete(ack));
    return true;
  }

  /** Afterwards nothing here touches Pi, whose context is about to go stale. */
  stop(): void {
    this.#closed = true;
    clearTimeout(this.#quietTimer);
    this.#renewal?.abort();
  }

  /** Stops, and leaves no request open that could bring this terminal back. */
  async close(): Promise<void> {
    const watching = this.#renewal !== undefined;
    this.commit();
    this.stop();
    await Promise.all(this.#acks);
    if (watching) await this.#fleet.request("inbox", { ...this.#me, serial: ++this.#serial });
  }

  async #watch(): Promise<void> {
    try {
      for (let revision = 0; !this.#closed; ) {
        const renewal = new AbortController();
        this.#renewal = renewal;
        this.#expecting = false;
        if (this.#acks.size > 0) await Promise.all(this.#acks);
        if (this.#closed) break;
        const inbox = await unless(renewal.signal, this.#ask(revision));
        revision = inbox?.revision ?? 0;
        if (!inbox || this.#closed) continue;
        this.#listener.news(inbox);
        this.#deliver(inbox.wakeUp);
        if (inbox.running + inbox.queued + inbox.undelivered === 0 && !renewal.signal.aborted && !this.#expecting)
          break;
        await unless(renewal.signal, pause(PACE_MS));
      }
    } catch (error) {
      if (!this.#closed) this.#listener.lost(error as Error);
    }
    this.#renewal = undefined;
    this.#drained?.();
  }

  #ask(revision: number): Promise<api.Inbox> {
    clearTimeout(this.#quietTimer);
    const quiet = this.#quietUntil - Date.now();
    if (quiet > 0) this.#quietTimer = setTimeout(() => this.#renewal?.abort(), quiet + 1).unref();
    return this.#fleet.request("inbox", {
      ...this.#me,
      serial: ++this.#serial,
      pid: process.pid,
      promptedAt: this.promptedAt,
      idle: this.#idle(),
      holding: this.receipts.holding,
      canAsk: this.#ctx.hasUI,
      revision,
    });
  }

  /** Pi cannot withdraw a queued message, so nothing is sent to a busy parent. */
  #idle(): boolean {
    const ready = this.#ctx.hasUI ? Date.now() >= this.#quietUntil : this.#drained !== undefined;
    return ready && !this.#waking && this.#calls === 0 && this.#ctx.isIdle();
  }

  /** Whatever is not sent now is given back by the next request. */
  #deliver(messages: api.Report[]): void {
    if (messages.length === 0 || !this.#idle()) return;
    this.receipts.hold(
      messages.flatMap(({ receipts }) => receipts),
      false,
    );
    if (this.commit()) {
      // The session has some of these already. The rest come again without them.
      this.receipts.release();
      return;
    }
    this.#waking = true;
    for (const message of messages) {
      this.#pi.sendMessage(
        { customType: message.customType ?? "", content: message.text, display: true, details: detailsOf(message) },
        { triggerTurn: message === messages.at(-1), deliverAs: "followUp" },
      );
    }
    this.#drained?.();
  }
}
