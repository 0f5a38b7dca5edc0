// The slash commands.
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { Caller, Checkup } from "./api.gen.ts";
import { pifleetAs } from "./binary.ts";
import { piCommand } from "./caller.ts";
import type { Conversation } from "./conversation.ts";
import { editLadders } from "./ladders.ts";
import { printable } from "./lines.ts";

type Command = (ctx: ExtensionCommandContext, caller: Caller, args: string) => Promise<void>;

export function offerCommands(pi: ExtensionAPI, { trust }: Conversation): void {
  const offer = (name: string, description: string, command: Command) =>
    pi.registerCommand(name, {
      description,
      handler: (args, ctx) =>
        command(ctx, trust.standing, args.trim()).catch(({ message }) => tell(ctx, printable(message), "error")),
    });
  offer("subagents-doctor", "Check what subagents depend on, with fixes", doctor);
  offer("subagent-models", "Choose a role's models by difficulty", editLadders);
}

function tell(ctx: ExtensionCommandContext, text: string, level: "info" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

async function doctor(ctx: ExtensionCommandContext, caller: Caller): Promise<void> {
  const { checks } = await pifleetAs<Checkup>({ ...caller, pi: piCommand() }, "doctor");
  const colours = { ok: "success", warn: "warning", fail: "error" } as const;
  const lines = checks.map(({ status, name, detail, fix }) => {
    const mark = ctx.mode === "tui" ? ctx.ui.theme.fg(colours[status], status.padEnd(4)) : status.padEnd(4);
    return `${mark}  ${name}: ${printable(detail)}${fix ? `\n      fix: ${printable(fix)}` : ""}`;
  });
  tell(ctx, lines.join("\n"), "info");
}
