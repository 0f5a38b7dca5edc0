// The slash commands.
import type { Checkup } from "./api.gen.ts";
import { pifleetAs } from "./binary.ts";
import { piCommand } from "./caller.ts";
import { type Command, tell } from "./command.ts";
import { editLadders } from "./ladders.ts";
import { printable } from "./lines.ts";
import { workflowRun, workflowStatus } from "./workflow-commands.ts";

const doctor: Command = {
  name: "subagents-doctor",
  description: "Check what subagents depend on, with fixes",
  async run(ctx, _args, { conversation }) {
    const { checks } = await pifleetAs<Checkup>({ ...conversation.trust.standing, pi: piCommand() }, "doctor");
    const colours = { ok: "success", warn: "warning", fail: "error" } as const;
    const lines = checks.map(({ status, name, detail, fix }) => {
      const mark = ctx.mode === "tui" ? ctx.ui.theme.fg(colours[status], status.padEnd(4)) : status.padEnd(4);
      return `${mark}  ${name}: ${printable(detail)}${fix ? `\n      fix: ${printable(fix)}` : ""}`;
    });
    tell(ctx, lines.join("\n"));
  },
};

const models: Command = {
  name: "subagent-models",
  description: "Choose a role's models by difficulty",
  run: (ctx, args, { conversation }) => editLadders(ctx, conversation.trust.standing, args),
};

export const COMMANDS = [doctor, models, workflowRun, workflowStatus];
