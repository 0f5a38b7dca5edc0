// The steps that the built-in workflows share.
import type { AgentResult, WorkflowContext } from "pifleet/workflow";

const ANGLES = {
  correctness: "wrong results, unhandled cases, races and broken callers",
  tests: "behaviour that no test would catch breaking, and tests that cannot fail",
  simplicity: "code that could go, second copies of existing code, and names that mislead",
};

export function requestIn(input: unknown): string {
  const request = typeof input === "string" ? input : (input as { request?: unknown } | undefined)?.request;
  if (typeof request === "string" && request.trim()) return request;
  throw new Error('say what to work on: the input is a string, or {"request": "…"}');
}

export const tagged = (tag: string, text: string): string => `<${tag}>\n${text}\n</${tag}>`;

export async function scoutAndPlan(ctx: WorkflowContext, request: string, difficulty: 2 | 3): Promise<string> {
  const asked = tagged("request", request);
  const scout = await ctx.agent("scout", {
    agent: "scout",
    difficulty,
    context: "summary",
    task: `Map the code that this request touches: its files, their callers, their tests and the conventions to keep.\n\n${asked}`,
  });
  const plan = await ctx.agent("plan", {
    agent: "planner",
    difficulty: 4,
    task: `Plan this request as ordered steps, each with its files and its check. A scout has mapped the code.\n\n${asked}\n\n${tagged("map", scout.output)}`,
  });
  return plan.output;
}

/** Returns a section for each angle. It fails only if no review was made. */
export async function review(ctx: WorkflowContext, subject: string, context: "fresh" | "summary"): Promise<string> {
  const reviews = await ctx.map("reviews", Object.entries(ANGLES), ([angle, faults]) => ({
    agent: "reviewer",
    difficulty: 3,
    context,
    task: `Review the work below for ${angle} alone; others cover the rest. Look for ${faults}.\n\n${subject}`,
  }));
  const said = ({ error, output }: AgentResult) => (error ? `This review failed: ${error.message}` : output);
  if (reviews.every(({ error }) => error)) throw new Error(`every review failed: ${reviews[0]?.error?.message}`);
  return reviews.map((result, index) => `## ${Object.keys(ANGLES)[index]}\n\n${said(result)}`).join("\n\n");
}
