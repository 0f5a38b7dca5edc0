import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { FleetError, Setup } from "./api.gen.ts";

/** The fleet declined a request, and says why. */
export class Refusal extends Error {
  readonly code: string;

  constructor({ code, message }: FleetError) {
    super(`${code}: ${message}`);
    this.code = code;
  }
}

/** Runs a verb of the installed binary and returns its JSON. */
export async function pifleet<T>(...args: string[]): Promise<T> {
  const { binary } = JSON.parse(readFileSync(join(import.meta.dirname, "pifleet.json"), "utf8"));
  const env = { ...process.env, PI_CODING_AGENT_DIR: getAgentDir() };
  try {
    return JSON.parse((await promisify(execFile)(binary, [...args, "--json"], { env })).stdout);
  } catch (error) {
    const { stderr, message } = error as { stderr?: string; message: string };
    if (stderr?.startsWith('{"error"')) throw new Refusal(JSON.parse(stderr).error);
    throw new Refusal({
      code: "not_installed",
      message: `cannot run ${binary} (${message}); run \`pifleet install\` again`,
    });
  }
}

/** Never fails: without the binary the default tools are still there, and each call names the fix. */
export function askSetup(cwd: string, trusted?: boolean): Promise<Setup> {
  const decision = trusted === undefined ? [] : [`--trusted=${trusted}`];
  return pifleet<Setup>("setup", `--cwd=${cwd}`, ...decision).catch((error: Error) => ({
    version: "",
    toolsets: ["run"],
    showStatus: false,
    cancelOnExit: false,
    guidance: "",
    rolesWantContext: false,
    ownersDir: "",
    projectFile: "",
    warnings: [error.message],
  }));
}
