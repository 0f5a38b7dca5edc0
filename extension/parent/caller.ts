import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join, sep } from "node:path";
import {
  type ExtensionAPI,
  type ExtensionContext,
  getPackageDir,
  hasTrustRequiringProjectResources,
} from "@earendil-works/pi-coding-agent";
import type { Caller, Environment, Run, SpawnRequest } from "./api.gen.ts";
import { type Fleet, Refusal } from "./fleet.ts";

/** Spawns a run that this conversation owns, with this Pi's model, trust and environment. */
export async function spawn(
  fleet: Fleet,
  envDir: string,
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  request: SpawnRequest,
): Promise<Run> {
  const id = randomUUID();
  const caller: Caller = {
    cwd: ctx.cwd,
    trusted: trustDecision(ctx),
    env: id,
    pi: piCommand(),
    model: ctx.model && `${ctx.model.provider}/${ctx.model.id}`,
    thinking: pi.getThinkingLevel(),
  };
  const owner = ctx.sessionManager.getSessionId();
  const envFile = join(envDir, `${id}.json`);
  const environment: Environment = { version: 1, env: process.env as Record<string, string> };
  await writeFile(envFile, JSON.stringify(environment), { mode: 0o600 });
  try {
    return await fleet.request("spawn", { ...request, owner, caller, requestId: id });
  } catch (error) {
    // After these two the run may exist all the same, and need the file.
    if (error instanceof Refusal && !["unavailable", "store_error"].includes(error.code))
      await rm(envFile, { force: true });
    throw error;
  }
}

/** Pi also says "trusted" where it had nothing to ask about, which is no decision. */
function trustDecision(ctx: ExtensionContext): boolean | undefined {
  if (!ctx.isProjectTrusted()) return false;
  return hasTrustRequiringProjectResources(ctx.cwd) || undefined;
}

/** The command that started this Pi, unless some other program embeds it. */
function piCommand(): string[] | undefined {
  const script = process.argv[1];
  const inPi = (path: string) => existsSync(path) && realpathSync(path).startsWith(realpathSync(getPackageDir()) + sep);
  if (script && inPi(script)) return [process.execPath, realpathSync(script)];
  return inPi(process.execPath) ? [process.execPath] : undefined;
}
