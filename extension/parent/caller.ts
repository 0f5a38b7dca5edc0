import { randomUUID } from "node:crypto";
import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, sep } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getPackageDir } from "@earendil-works/pi-coding-agent";
import type { Caller, Environment, Remark } from "./api.gen.ts";
import { Refusal } from "./binary.ts";
import type { Site } from "./link.ts";

// More than the daemon hands to a child, and little enough for one request.
const MAX_REMARKS = 40;
const REMARK_LENGTH = 5000;

/** Makes a request with this Pi's model, trust and environment. The environment's file stays only if a run needs it. */
export async function asCaller<T>(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  standing: Caller,
  { envDir, machine }: Site,
  request: (caller: Caller) => Promise<T>,
  needsEnvironment: (reply: T) => boolean,
): Promise<T> {
  const caller: Caller = {
    ...standing,
    machine,
    env: randomUUID(),
    pi: piCommand(),
    model: ctx.model && `${ctx.model.provider}/${ctx.model.id}`,
    thinking: pi.getThinkingLevel(),
  };
  const file = join(envDir, `${caller.env}.json`);
  const environment: Environment = { version: 1, env: process.env as Record<string, string> };
  // Written at once, so that the calls of one turn go out in their order.
  writeFileSync(file, JSON.stringify(environment), { mode: 0o600 });
  try {
    const reply = await request(caller);
    if (!needsEnvironment(reply)) await rm(file, { force: true });
    return reply;
  } catch (error) {
    // After any other failure the run may exist all the same.
    const refused = error instanceof Refusal && !["unavailable", "store_error", "machine_away"].includes(error.code);
    if (refused) await rm(file, { force: true });
    throw error;
  }
}

/** The latest summary and messages as plain text, without thinking, tool calls or their results. */
export function remarks(ctx: ExtensionContext): Remark[] {
  const all = ctx.sessionManager.getBranch().flatMap((entry): Remark[] => {
    if (entry.type === "compaction") return [{ from: "summary", text: entry.summary }];
    if (entry.type !== "message" || (entry.message.role !== "user" && entry.message.role !== "assistant")) return [];
    const { role, content } = entry.message;
    const parts =
      typeof content === "string" ? [content] : content.map((part) => (part.type === "text" ? part.text : ""));
    const text = parts.join("").trim();
    return text ? [{ from: role, text }] : [];
  });
  const summary = all.findLast(({ from }) => from === "summary");
  return all
    .filter((remark, at) => remark === summary || at >= all.length - MAX_REMARKS)
    .map(({ from, text }) => ({ from, text: text.slice(0, REMARK_LENGTH) }));
}

let command: string[] | undefined;

/** The command that started this Pi, unless some other program embeds it. */
export function piCommand(): string[] | undefined {
  command ??= findCommand();
  return command;
}

function findCommand(): string[] | undefined {
  const script = process.argv[1];
  const inPi = (path: string) => existsSync(path) && realpathSync(path).startsWith(realpathSync(getPackageDir()) + sep);
  if (script && inPi(script)) return [process.execPath, realpathSync(script)];
  return inPi(process.execPath) ? [process.execPath] : undefined;
}
