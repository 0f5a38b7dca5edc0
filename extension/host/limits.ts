import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { Failure } from "./failure.ts";
import { fullName } from "./model.ts";
import type { Opening } from "./pipe.gen.ts";
import type { Reporter } from "./reporter.ts";

/** Silence is counted in beats rather than timed, so a sleeping machine is no stall. */
const BEAT_MS = 1000;

/** The limits that must hold before a request goes out, which the daemon would hear of too late. */
export class Limits {
  readonly #opening: Opening;
  readonly #routed: string | undefined;
  readonly #reporter: Reporter;
  readonly #stop: (why: Failure) => void;
  #silence: NodeJS.Timeout | undefined;
  #silentMs = 0;

  constructor(opening: Opening, routed: string | undefined, reporter: Reporter, stop: (why: Failure) => void) {
    this.#opening = opening;
    this.#routed = routed;
    this.#reporter = reporter;
    this.#stop = stop;
  }

  observe(session: AgentSession, event: AgentSessionEvent): void {
    if (event.type === "turn_start") {
      this.checkModel(session);
      this.#checkCost(session);
      this.#awaitModel(session);
    }
    if (event.type === "message_update") this.#silentMs = 0;
    if (event.type === "message_end" && event.message.role === "assistant") this.close();
    if (event.type === "turn_end" && event.toolResults.length > 0) this.#checkTurns(session);
  }

  close(): void {
    clearInterval(this.#silence);
    this.#silence = undefined;
  }

  checkModel(session: AgentSession): void {
    const reported = session.model && fullName(session.model);
    if (!this.#routed || reported === this.#routed) return;
    this.#reporter.opened(session);
    const fix = "leave that extension out with the role's exclude_extensions";
    this.#stop(
      new Failure("model_mismatch", `an extension changed the model from ${this.#routed} to ${reported}; ${fix}`),
    );
  }

  #checkCost(session: AgentSession): void {
    const { maxCost, costBefore } = this.#opening;
    const cost = maxCost > 0 ? session.getSessionStats().cost - costBefore : -1;
    if (cost < maxCost) return;
    const fix = "raise maxCostPerRun, or resume the run to allow as much again";
    this.#stop(
      new Failure("spend_limit", `the run has spent $${cost.toFixed(4)}, and its limit is $${maxCost}; ${fix}`),
    );
  }

  /** Only the wait for the model is timed, so a quiet build is no stall. */
  #awaitModel(session: AgentSession): void {
    const { stallTimeoutMs } = this.#opening.settings;
    const silent = `${session.model && fullName(session.model)} sent nothing for ${stallTimeoutMs / 1000} s`;
    const beatMs = Math.min(stallTimeoutMs, BEAT_MS);
    this.close();
    this.#silentMs = 0;
    if (stallTimeoutMs === 0) return;
    this.#silence = setInterval(() => {
      this.#silentMs += beatMs;
      if (this.#silentMs > stallTimeoutMs)
        this.#stop(new Failure("provider_stalled", `${silent}; if that is usual, raise stallTimeoutMs`, true));
    }, beatMs);
  }

  #checkTurns(session: AgentSession): void {
    const { maxTurns, graceTurns, wrapUp } = this.#opening.settings;
    if (this.#reporter.turns === maxTurns) {
      this.#reporter.send({ type: "wrapUp" });
      session.agent.steer({ role: "user", content: [{ type: "text", text: wrapUp }], timestamp: Date.now() });
    }
    if (this.#reporter.turns >= maxTurns + graceTurns) {
      const fix = "raise maxTurns or narrow the task";
      this.#stop(new Failure("max_turns", `still working ${graceTurns} turns past its limit of ${maxTurns}; ${fix}`));
    }
  }
}
