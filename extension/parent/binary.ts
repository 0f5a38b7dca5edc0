import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Caller, FleetError, Setup } from "./api.gen.ts";

/** The fleet declined a request, and says why. */
export class Refusal extends Error {
  readonly code: string;
  readonly reason: string;
  readonly approval: string | undefined;

  constructor({ code, message, approval }: FleetError) {
    super(`${code}: ${message}`);
    this.code = code;
    this.reason = message;
    this.approval = approval;
  }
}

/** The installed binary, and the environment that points it at this Pi's fleet. */
export function installed(): { binary: string; env: NodeJS.ProcessEnv } {
  const { binary } = JSON.parse(readFileSync(join(import.meta.dirname, "pifleet.json"), "utf8"));
  return { binary, env: { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() } };
}

/** Runs a verb of the installed binary and returns its JSON. */
export async function pifleet<T>(...args: string[]): Promise<T> {
  const { binary, env } = installed();
  try {
    return JSON.parse((await promisify(execFile)(binary, [...args, "--json"], { env })).stdout);
  } catch (error) {
    const { stdout, stderr, message } = error as { stdout?: string; stderr?: string; message: string };
    // A failed checkup is still an answer.
    if (stdout) return JSON.parse(stdout);
    if (stderr?.startsWith('{"error"')) throw new Refusal(JSON.parse(stderr).error);
    throw new Refusal({
      code: "not_installed",
      message: `cannot run ${binary} (${message}); run \`pifleet install\` again`,
    });
  }
}

export function pifleetAs<T>(caller: Caller, ...args: string[]): Promise<T> {
  return pifleet<T>(...args, `--caller=${JSON.stringify(caller)}`);
}

/** Never fails: without the binary the default tools are still there, and each call names the fix. */
export function askSetup(caller: Caller): Promise<Setup> {
  return pifleetAs<Setup>(caller, "setup").catch((error: Error) => ({
    toolsets: ["run"],
    showStatus: false,
    widget: "off",
    project: "",
    cancelOnExit: false,
    guidance: "",
    previewWorkflows: true,
    rolesWantContext: false,
    roles: [],
    mentions: false,
    settings: {},
    ownersDir: "",
    projectFile: "",
    warnings: [error.message],
  }));
}
