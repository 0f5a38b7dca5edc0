import { defineTool, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Run } from "./api.gen.ts";
import { oneOf, withoutBlanks } from "./arguments.ts";
import { spawn } from "./caller.ts";
import type { Fleet } from "./fleet.ts";
import { callRow, resultRow } from "./rows.ts";

/** A queued run's position is computed when read, so the wait is renewed this often. */
const REFRESH_MS = 1000;

const parameters = Type.Object({
  agent: Type.String({
    description: "A short name for this run, such as auth-audit. A role's name also selects that role.",
  }),
  task: Type.String({ description: "The whole task. The child sees nothing of this conversation." }),
  baseAgent: Type.Optional(
    Type.String({
      description:
        "Role. Read-only: scout (find code), planner, reviewer. Can edit and run commands: worker, general (default). The user may have more.",
    }),
  ),
  model: Type.Optional(Type.String({ description: "Exact provider/id. Default: the role's, else yours." })),
  thinking: Type.Optional(oneOf(["off", "minimal", "low", "medium", "high", "xhigh", "max"])),
  cwd: Type.Optional(Type.String({ description: "Default: yours." })),
  timeoutMs: Type.Optional(Type.Integer({ description: "Usually omit. Default: one hour." })),
  maxTurns: Type.Optional(Type.Integer({ description: "Usually omit. Default: 128." })),
  host: Type.Optional(oneOf(["shared", "dedicated"], "dedicated: a process of its own.")),
});

export function runTool(pi: ExtensionAPI, fleet: Fleet) {
  return defineTool<typeof parameters, { run: Run }>({
    name: "subagent_run",
    label: "Subagent",
    description:
      "Hand one self-contained task to a subagent with a fresh context, and wait for its answer. " +
      "Make several calls in one turn to run them in parallel; those beyond the fleet's cap queue.",
    promptSnippet: "Delegate a self-contained task to a subagent",
    parameters,
    prepareArguments: withoutBlanks,
    renderCall: callRow,
    renderResult: resultRow,

    execute: (_id, { agent, task, baseAgent, model, thinking, cwd, timeoutMs, maxTurns, host }, abort, onUpdate, ctx) =>
      fleet.use(abort, async (envDir, signal) => {
        const request = {
          agent,
          task,
          role: baseAgent,
          model,
          thinking,
          cwd,
          timeoutMs,
          maxTurns,
          host,
          background: false,
        };
        const started = await spawn(fleet, envDir, pi, ctx, request);
        await attend(fleet, started, signal, (run) => onUpdate?.({ content: [], details: { run } }));
        const { text, run } = await fleet.request("result", { id: started.id });
        return { content: [{ type: "text", text }], details: { run } };
      }),
  });
}

/** Stays with a foreground run until it settles, and cancels it if the caller leaves first. */
async function attend(fleet: Fleet, started: Run, signal: AbortSignal, show: (run: Run) => void): Promise<void> {
  const { id } = started;
  const left = Promise.withResolvers<undefined>();
  signal.addEventListener("abort", () => left.resolve(undefined), { once: true });
  let run: Run | undefined = started;
  while (run && !signal.aborted) {
    if (run.endedAt) return;
    show(run);
    const wait: Promise<Run> = fleet.request("wait", {
      id,
      attend: true,
      changedAfter: run.updatedAt,
      timeoutMs: REFRESH_MS,
    });
    run = await Promise.race([wait, left.promise]);
  }
  await fleet.request("cancel", { id, reason: "the parent was interrupted" });
}
