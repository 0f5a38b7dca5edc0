import type { ExtensionAPI, ExtensionCommandContext, RegisteredCommand } from "@earendil-works/pi-coding-agent";
import type { Kind, Setup } from "./api.gen.ts";
import type { Call, Conversation } from "./conversation.ts";
import type { Human } from "./human.ts";
import { printable } from "./lines.ts";
import { textOf } from "./tool.ts";

/** A command's call, which has no tool row. */
export const UNSEEN: Omit<Call, "signal"> = { id: "command", toolset: "run", show() {} };

/** What a slash command works with. */
export interface Desk {
  pi: ExtensionAPI;
  setup: Setup;
  conversation: Conversation;
  human: Human;
}

export interface Command {
  name: string;
  description: string;
  complete?(typed: string, desk: Desk): ReturnType<NonNullable<RegisteredCommand["getArgumentCompletions"]>>;
  run(ctx: ExtensionCommandContext, args: string, desk: Desk): Promise<void>;
}

export function offer({ name, description, complete, run }: Command, desk: Desk): void {
  desk.pi.registerCommand(name, {
    description,
    getArgumentCompletions: complete && ((typed) => complete(typed, desk)),
    handler: (args, ctx) => run(ctx, args.trim(), desk).catch(({ message }) => tell(ctx, printable(message), "error")),
  });
}

export function tell(ctx: ExtensionCommandContext, text: string, level: "info" | "error" = "info"): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

/** Tells the human of one run, or of all of a kind. No result is taken from the model. */
export async function tellOf(ctx: ExtensionCommandContext, kind: Kind, id: string, { conversation }: Desk) {
  const report = (call: Call) => conversation.report(call, id ? { view: "check", ids: [id] } : { view: "list", kind });
  tell(ctx, printable(textOf(await conversation.use(UNSEEN, undefined, report))));
}
