import { defineWorkflow } from "pifleet/workflow";
import { requestIn, review, scoutAndPlan, tagged } from "./steps.ts";

export default defineWorkflow({
  name: "implement-and-review",
  description: "Plan and implement a request, review it, fix the findings",
  async run(ctx, input) {
    const request = requestIn(input);
    const plan = await scoutAndPlan(ctx, request, 3);
    const made = await ctx.agent("implement", {
      agent: "worker",
      difficulty: 4,
      task: `Implement this request by the plan, run the checks, and list the files that you changed.\n\n${tagged("request", request)}\n\n${tagged("plan", plan)}`,
    });
    const work = `${tagged("request", request)}\n\n${tagged("implementation", made.output)}`;
    const findings = await review(ctx, work, "fresh");
    const fixed = await ctx.agent("fix-review-findings", {
      agent: "worker",
      difficulty: 4,
      task: `Check each finding against the code, fix those that hold, and run the checks. Say which you left, and why.\n\n${work}\n\n${tagged("findings", findings)}`,
    });
    return `# Implementation\n\n${made.output}\n\n# Reviews\n\n${findings}\n\n# Fixes\n\n${fixed.output}`;
  },
});
