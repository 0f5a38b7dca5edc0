import { defineWorkflow } from "pifleet/workflow";
import { requestIn, scoutAndPlan } from "./steps.ts";

export default defineWorkflow({
  name: "scout-plan",
  description: "Map the code for a request, then plan it",
  run: (ctx, input) => scoutAndPlan(ctx, requestIn(input), 2),
});
