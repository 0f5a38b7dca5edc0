import { execFile } from "node:child_process";
import type { AgentSession, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Opening } from "./pipe.gen.ts";
import type { Send } from "./pipe.ts";

const WRITERS = ["bash", "edit", "write"];

/** The tools with which a child has children. The binary carries them out, as it would a command from the child's shell. */
export function delegationTools({ binary, cwd, settings }: Opening, pauses: Pauses): ToolDefinition[] {
  return (settings.delegation ?? []).map(({ name, description, parameters }) => ({
    name,
    label: name,
    description,
    parameters: parameters as ToolDefinition["parameters"],
    prepareArguments: (args) => Object.fromEntries(Object.entries(args ?? {}).filter(([, value]) => value !== null)),
    execute: async (_id, args, signal) => {
      await pauses.writesDone();
      return new Promise((resolve, reject) => {
        const options = { cwd, env: process.env, signal, maxBuffer: Number.POSITIVE_INFINITY };
        execFile(binary, ["delegate", name], options, (error, text, complaint) => {
          if (error) reject(new Error(complaint.replace(/^pifleet: /, "").trim() || error.message));
          else resolve({ content: [{ type: "text", text: text.trimEnd() }], details: {} });
        })
          .stdin?.on("error", () => {})
          .end(JSON.stringify(args));
      });
    },
  }));
}

/** Holds a session after its tools until the daemon agrees, as its slot may have gone to one of its children. */
export class Pauses {
  #end: (() => void) | undefined;
  #closed = false;
  readonly #writing = new Map<string, PromiseWithResolvers<void>>();

  keep(session: AgentSession, send: Send): void {
    let paused = false;
    // The agent awaits its own listeners, and compacts or asks the model only afterwards.
    session.agent.subscribe(async (event) => {
      const { type } = event;
      if (type === "tool_execution_start" && WRITERS.includes(event.toolName))
        this.#writing.set(event.toolCallId, Promise.withResolvers());
      if (type === "tool_execution_end") this.#writing.get(event.toolCallId)?.resolve();
      if (type === "turn_end") this.#writing.clear();
      if (type === "tool_execution_start" && !paused) {
        paused = true;
        send({ type: "paused" });
      }
      if (type !== "turn_end" || !paused || this.#closed) return;
      paused = false;
      await new Promise<void>((resolve) => {
        this.#end = resolve;
        send({ type: "ready" });
      });
    });
  }

  /** A child gets the lease from the first wait on, so the parent's own writes of that turn come before. */
  async writesDone(): Promise<void> {
    await Promise.all(Array.from(this.#writing.values(), ({ promise }) => promise));
  }

  proceed(): void {
    this.#end?.();
  }

  /** For a session that has been aborted, and so makes no request. */
  close(): void {
    this.#closed = true;
    this.proceed();
  }
}
