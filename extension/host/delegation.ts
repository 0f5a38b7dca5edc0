import { execFile } from "node:child_process";
import type { AgentSession, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Opening } from "./pipe.gen.ts";
import type { Send } from "./pipe.ts";

/** The tools with which a child has children. The binary carries them out, as it would a command from the child's shell. */
export function delegationTools({ binary, cwd, settings }: Opening): ToolDefinition[] {
  return (settings.delegation ?? []).map(({ name, description, parameters }) => ({
    name,
    label: name,
    description,
    parameters: parameters as ToolDefinition["parameters"],
    prepareArguments: (args) => Object.fromEntries(Object.entries(args ?? {}).filter(([, value]) => value !== null)),
    execute: (_id, args, signal) =>
      new Promise((resolve, reject) => {
        const options = { cwd, env: process.env, signal, maxBuffer: Number.POSITIVE_INFINITY };
        execFile(binary, ["delegate", name], options, (error, text, complaint) => {
          if (error) reject(new Error(complaint.replace(/^pifleet: /, "").trim() || error.message));
          else resolve({ content: [{ type: "text", text: text.trimEnd() }], details: {} });
        })
          .stdin?.on("error", () => {})
          .end(JSON.stringify(args));
      }),
  }));
}

/** Holds a session after its tools until the daemon agrees, as its slot may have gone to one of its children. */
export class Pauses {
  #end: (() => void) | undefined;
  #closed = false;

  keep(session: AgentSession, send: Send): void {
    let paused = false;
    // The agent awaits its own listeners, and compacts or asks the model only afterwards.
    session.agent.subscribe(async ({ type }) => {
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

  proceed(): void {
    this.#end?.();
  }

  /** For a session that has been aborted, and so makes no request. */
  close(): void {
    this.#closed = true;
    this.proceed();
  }
}
