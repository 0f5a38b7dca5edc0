import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Send } from "./pipe.ts";

/** Holds a session's first tool that can change things, until the fleet has stored that the run cannot be started over. */
export class Barrier {
  readonly #lifted = Promise.withResolvers<void>();

  keep(session: AgentSession, harmless: string[], send: Send): void {
    let asked = false;
    // The agent awaits its own listeners before it runs the tool.
    session.agent.subscribe(async (event) => {
      if (event.type !== "tool_execution_start" || harmless.includes(event.toolName)) return;
      if (!asked) send({ type: "barred" });
      asked = true;
      await this.#lifted.promise;
    });
  }

  /** Also for a session that has been aborted, and so runs no tool. */
  lift(): void {
    this.#lifted.resolve();
  }
}
