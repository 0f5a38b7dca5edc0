// The slash commands for workflows.
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import type { Run, Workflow, WorkflowRequest } from "./api.gen.ts";
import { pifleetAs } from "./binary.ts";
import { type Command, type Desk, tell, tellOf, UNSEEN } from "./command.ts";
import type { Call } from "./conversation.ts";
import { oneLine, printable } from "./lines.ts";
import { attendedRows } from "./rows.ts";
import { textOf } from "./tool.ts";

const WIDGET = "pifleet-workflow";

const definitions = ({ conversation }: Desk) => pifleetAs<Workflow[]>(conversation.trust.standing, "workflow", "ls");

export const workflowRun: Command = {
  name: "workflow-run",
  description: "Run a workflow: <name> [--bg] <input>",

  async complete(typed, desk) {
    const all = /\s/.test(typed) ? [] : await definitions(desk).catch(() => []);
    return all
      .filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase()))
      .map(({ name, description }) => ({ value: `${name} `, label: oneLine(name), description: oneLine(description) }));
  },

  async run(ctx, args, desk) {
    const [, early, workflow, late, input, last] =
      args.match(/^(--bg\s+)?(\S+)(\s+--bg(?!\S))?\s*(.*?)(\s+--bg)?$/s) ?? [];
    if (!workflow) {
      const lines = (await definitions(desk)).map(({ name, description }) => `  ${oneLine(`${name}: ${description}`)}`);
      return tell(ctx, ["Use /workflow-run <name> [--bg] <input>, with one of:", ...lines].join("\n"));
    }
    const request = { workflow, input: input || undefined, background: Boolean(early || late || last) };
    if (await confirmed(ctx, request, desk)) await attend(ctx, request, desk);
  },
};

export const workflowStatus: Command = {
  name: "workflow-status",
  description: "List this conversation's workflow runs, or show one's steps: [runId]",
  run: (ctx, id, desk) => tellOf(ctx, "workflow", id, desk),
};

/** A project's workflow is shown for approval when it starts, whatever the setting. */
async function confirmed(ctx: ExtensionCommandContext, request: WorkflowRequest, { setup, conversation }: Desk) {
  if (!setup.previewWorkflows || !ctx.hasUI) return true;
  const { scope, text = "" } = await conversation.use(UNSEEN, undefined, (call) => conversation.preview(call, request));
  return scope === "project" || ctx.ui.confirm("Run this workflow?", printable(text));
}

/** Shows the workflow above the editor until it ends, then adds its result to the conversation without a turn. */
async function attend(ctx: ExtensionCommandContext, request: WorkflowRequest, { pi, conversation, human }: Desk) {
  const { ui, mode, hasUI } = ctx;
  const stop = new AbortController();
  const stopHearing = ui.onTerminalInput((data) => {
    if (human.occupied || !matchesKey(data, "escape")) return undefined;
    stop.abort();
    return { consume: true };
  });
  const show = ([run]: Run[]) => {
    if (mode !== "tui" || conversation.closing) return;
    if (run) ui.setWidget(WIDGET, (_, theme) => attendedRows(run, theme));
    else ui.setWidget(WIDGET, undefined);
  };
  try {
    const start = (call: Call) => conversation.workflow(call, request);
    const result = await conversation.use({ ...UNSEEN, show }, stop.signal, start);
    if (conversation.closing) return;
    const { details } = result;
    pi.sendMessage({ customType: "pi-subagents-completion", content: textOf(result), display: true, details });
    conversation.inbox.commit();
    if (!hasUI) tell(ctx, printable(textOf(result)));
  } finally {
    stopHearing();
    show([]);
  }
}
