import { existsSync, readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Receipt, Report, ResultID, Run } from "./api.gen.ts";

/** A tool result's or a message's details: its tool set's shape, with what we draw and what it delivers. */
export interface Details {
  [key: string]: unknown;
  pifleet?: { runs: Run[]; started?: boolean; results?: string[] };
}

const mark = (what: "result" | "usage", { runId, generation }: ResultID) => `pifleet:${what}:${runId}/${generation}`;

export function detailsOf({ details, runs, receipts }: Report, started?: boolean): Details {
  return { ...details, pifleet: { runs, started, results: receipts.map(({ result }) => mark("result", result)) } };
}

/** The results that this terminal has taken, from then until they are in the session file. */
export class Receipts {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #held = new Map<string, { result: ResultID; receipt?: Receipt; byTool?: boolean }>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#pi = pi;
    this.#ctx = ctx;
  }

  get holding(): ResultID[] {
    return Array.from(this.#held.values(), ({ result }) => result);
  }

  /** Keeps a result for a wait that is still waiting for others. */
  reserve(result: ResultID): void {
    if (!this.#held.has(mark("result", result))) this.#held.set(mark("result", result), { result });
  }

  hold(receipts: Receipt[], byTool: boolean): void {
    for (const receipt of receipts) {
      this.#held.set(mark("result", receipt.result), { result: receipt.result, receipt, byTool });
    }
  }

  /** Gives back whatever did not reach the session. */
  release(): void {
    this.#held.clear();
  }

  /**
   * Returns the held results that the session has, once their usage is in its total. A tool's count
   * as there when its turn has ended: called from another tool, it leaves no details behind.
   */
  commit(turnEnded = false): ResultID[] {
    if (this.#held.size === 0) return [];
    const has = this.#readSession();
    const stored: ResultID[] = [];
    for (const [key, { result, receipt, byTool }] of this.#held) {
      const booked = has(mark("usage", result));
      if (!receipt || !(booked || has(key) || (byTool && turnEnded))) continue;
      if (!booked) this.#book(receipt);
      this.#held.delete(key);
      stored.push(result);
    }
    return stored;
  }

  #book({ result, model = "", usage, entry }: Receipt): void {
    if (entry) this.#pi.appendEntry(entry.customType, entry.data);
    const [provider = "", ...id] = model.split("/");
    const { input, output, cacheRead, cacheWrite } = usage;
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: usage.cost };
    // Pi has had appendUsage since 1.8.
    this.#pi.appendUsage?.({
      kind: "subagent",
      provider,
      model: id.join("/"),
      note: mark("usage", result),
      usage: { input, output, cacheRead, cacheWrite, totalTokens: input + output + cacheRead + cacheWrite, cost },
    });
  }

  /** Reads the file, which another terminal may have added to. A mark inside any text has its quotes escaped. */
  #readSession(): (mark: string) => boolean {
    const { sessionManager } = this.#ctx;
    const file = sessionManager.getSessionFile();
    const content = file ? existsSync(file) && readFileSync(file) : JSON.stringify(sessionManager.getEntries());
    return (mark) => content !== false && content.includes(`"${mark}"`);
  }
}
