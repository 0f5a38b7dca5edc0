import type { AgentResult, AgentSpec, GroupOptions, WorkflowContext } from "pifleet/workflow";
import type { Channel } from "./channel.ts";
import type { Beginning, Group, Result } from "./pipe.gen.ts";

/** What `ctx.agent` and a failFast group throw. */
export class StepFailure extends Error {
  readonly stepId: string;
  readonly result: Result;

  constructor(result: Result) {
    const run = result.runId ? ` (run ${result.runId})` : "";
    super(`the step "${result.stepId}"${run} ended as ${result.state}: ${result.error?.message}`);
    this.stepId = result.stepId;
    this.result = result;
  }
}

/** Returns a definition's `ctx`, and what it has given to `setResult`. `place` names the line that is running. */
export function contextOf(channel: Channel, { runId, cwd }: Beginning, place: () => string) {
  const outputs = new Map<string, unknown>();
  const set: { result?: unknown } = {};

  async function run(id: string, specs: readonly AgentSpec[], group?: Group): Promise<AgentResult<never>[]> {
    if (typeof id !== "string" || !id || id.length > 200)
      throw new TypeError("a step's first argument is its id, of 1 to 200 characters");
    if (!Array.isArray(specs)) throw new TypeError(`the group "${id}" takes an array of specs`);
    const results = await channel.call({ id, specs, group, at: place() });
    const failed = results.find(({ state }) => state !== "succeeded");
    if (failed && (!group || group.failFast)) throw new StepFailure(failed);
    return results.map(({ stepId, endedAt: _, ...result }, index) => {
      const valued = specs[index]?.output && result.state === "succeeded";
      const shown = { ...result, ...(valued && { value: JSON.parse(result.output) }) } as AgentResult<never>;
      outputs.set(stepId, shown);
      return shown;
    });
  }

  async function parallel(id: string, specs: readonly AgentSpec[], options: GroupOptions = {}) {
    const { concurrency = Number.POSITIVE_INFINITY, failFast } = options;
    if (!(concurrency >= 1)) throw new RangeError(`the concurrency of "${id}" must be at least 1`);
    const most = Number.isFinite(concurrency) ? Math.floor(concurrency) : undefined;
    const results = await run(id, specs, { concurrency: most, failFast: Boolean(failFast) });
    outputs.set(id, results);
    return results;
  }

  const ctx: WorkflowContext = {
    runId,
    cwd,
    signal: channel.signal,
    agent: async (id, spec) => (await run(id, [spec]))[0] as AgentResult<never>,
    parallel,
    map: async (id, items, factory, options) => parallel(id, Array.from(items, factory), options),
    output: <T>(id: string) => outputs.get(id) as T | undefined,
    log: (message, data) => channel.send({ type: "log", text: String(message), value: JSON.stringify(data) }),
    setResult: (result) => void Object.assign(set, { result }),
  };
  return { ctx, set };
}
