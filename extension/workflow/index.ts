// The guest for a definition: it runs in a Pi process of its own, whose modules it lends to the bundle.
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { format } from "node:util";
import * as ai from "@earendil-works/pi-ai";
import * as agent from "@earendil-works/pi-coding-agent";
import type { WorkflowDefinition } from "pifleet/workflow";
import * as typebox from "typebox";
import * as compile from "typebox/compile";
import * as value from "typebox/value";
import { Channel } from "./channel.ts";
import { contextOf, StepFailure } from "./context.ts";
import type { Beginning, GuestFrame } from "./pipe.gen.ts";

const workflow = { defineWorkflow: (definition: WorkflowDefinition) => definition };
/** By the last part of their names. */
const LENT: Record<string, object> = { workflow, typebox, compile, value, "pi-ai": ai, "pi-coding-agent": agent };
const NEVER_SETTLES = "the workflow awaits a promise that never settles, as nothing is left running";

/** The definition, its input or its result is not of the right form. */
class Invalid extends Error {}

/** Never returns, so Pi goes no further with its own start. */
export default async function guest(): Promise<never> {
  const channel = new Channel();
  const beginning = await channel.beginning;
  const fail = (error: unknown) => channel.end(failure(error, beginning));
  process.on("uncaughtException", fail).on("unhandledRejection", fail);
  process.once("beforeExit", () => fail(NEVER_SETTLES));
  for (const level of ["debug", "log", "info", "warn", "error"] as const) {
    console[level] = (...parts) => channel.send({ type: "log", text: format(...parts) });
  }
  return run(channel, beginning).then((result) => channel.end({ type: "done", value: result }), fail);
}

async function run(channel: Channel, beginning: Beginning): Promise<string | undefined> {
  const definition = await load(beginning);
  const { ctx, set } = contextOf(channel, beginning, () => placeOf(new Error(), beginning));
  check("input", definition.input, beginning.input);
  const returned = await definition.run(ctx, beginning.input);
  const result = "result" in set ? set.result : returned;
  check("output", definition.output, result);
  return JSON.stringify(result);
}

async function load({ bundle = "", source = "" }: Beginning): Promise<WorkflowDefinition> {
  const filename = resolve(source);
  const url = pathToFileURL(filename).href;
  const lend = (name: string) => ({ ...LENT[name.slice(name.lastIndexOf("/") + 1)], __esModule: true });
  const provided = { lend, url, filename, dirname: dirname(filename), require: createRequire(url) };
  Object.assign(globalThis, { [Symbol.for("pifleet.guest")]: provided });
  process.setSourceMapsEnabled(true);
  const { default: definition } = await import(bundle);
  if (typeof definition?.run === "function") return definition;
  throw new Invalid("its default export must be defineWorkflow({name, description, run})");
}

function check(what: string, schema: typebox.TSchema | undefined, given: unknown): void {
  const faults = schema ? value.Errors(schema, given) : [];
  const said = faults.slice(0, 5).map(({ instancePath, message }) => `${what}${instancePath} ${message}`);
  if (said.length > 0) throw new Invalid(`the ${what} does not fit the workflow's schema: ${said.join("; ")}`);
}

/** The innermost line of the definition's own code. The source map places that beside the bundle. */
function placeOf(error: unknown, { bundle = "" }: Beginning): string {
  const [, below] = (error instanceof Error ? (error.stack ?? "") : "").split(`${dirname(bundle)}/`);
  return below?.match(/^.+?:\d+/)?.[0] ?? "";
}

function failure(error: unknown, beginning: Beginning): Omit<GuestFrame, "token"> {
  if (error instanceof StepFailure) return { type: "failed", code: "workflow_step_failed", text: error.message };
  if (error instanceof Invalid) return { type: "failed", code: "bad_workflow", text: error.message };
  const said = error instanceof Error ? String(error) : format("%s", error);
  const place = placeOf(error, beginning);
  return { type: "failed", code: "workflow_error", text: place ? `${place}: ${said}` : said };
}
