import { once } from "node:events";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Answer, Beginning, Command, GuestFrame, Result } from "./pipe.gen.ts";

type Frame = Omit<GuestFrame, "token">;

/** The private pipe to the workflow's actor. It keeps the process alive only while a call is open. */
export class Channel {
  readonly #pipe = new Socket({ fd: 3 });
  readonly #stopped = new AbortController();
  readonly #begun = Promise.withResolvers<Beginning>();
  readonly #open = new Map<number, PromiseWithResolvers<Result[]>>();
  #token = "";
  #calls = 0;
  #ended = false;

  constructor() {
    const leave = () => process.exit(1);
    createInterface({ input: this.#pipe })
      .on("line", (line) => this.#obey(JSON.parse(line)))
      .on("error", leave)
      .on("close", leave);
  }

  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  get beginning(): Promise<Beginning> {
    return this.#begun.promise;
  }

  send(frame: Frame): void {
    if (!this.#ended) this.#pipe.write(`${JSON.stringify({ ...frame, token: this.#token })}\n`);
  }

  call(frame: Omit<Frame, "type">): Promise<Result[]> {
    this.signal.throwIfAborted();
    const answered = Promise.withResolvers<Result[]>();
    this.send({ ...frame, type: "call", call: ++this.#calls });
    this.#open.set(this.#calls, answered);
    this.#pipe.ref();
    return answered.promise;
  }

  /** Sends the last frame, and exits once that has gone. */
  async end(frame: Frame): Promise<never> {
    this.send(frame);
    this.#ended = true;
    await once(this.#pipe.ref().end(), "finish");
    process.exit(0);
  }

  #obey({ begin, answer, stop }: Command): void {
    if (stop) {
      this.#stopped.abort(new Error(stop));
      for (const { reject } of this.#open.values()) reject(this.signal.reason);
      return;
    }
    if (begin) this.#token = begin.token;
    if (answer) this.#answer(answer);
    if (this.#open.size === 0) this.#pipe.unref();
    // All that a result sets off happens before the next is asked for. The code begins
    // after the first frame, which tells its own exit from a Pi that could not start.
    setImmediate(() => {
      this.send({ type: "ready" });
      if (begin) this.#begun.resolve({ ...begin, token: "" });
    });
  }

  #answer({ call, results }: Answer): void {
    this.#open.get(call)?.resolve(results);
    this.#open.delete(call);
  }
}
