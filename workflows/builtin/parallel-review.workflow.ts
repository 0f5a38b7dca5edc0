import { defineWorkflow } from "pifleet/workflow";
import { requestIn, review, tagged } from "./steps.ts";

export default defineWorkflow({
  name: "parallel-review",
  description: "Review for correctness, tests and simplicity at once",
  run: (ctx, input) => review(ctx, tagged("request", requestIn(input)), "summary"),
});
