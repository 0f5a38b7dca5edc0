import type { FleetError } from "./pipe.gen.ts";

/** An error that already has the code with which the run fails. */
export class Failure extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function describe(error: unknown): FleetError {
  const message = error instanceof Error ? error.message : String(error);
  return { code: error instanceof Failure ? error.code : "runtime_error", message: clip(message, 4000) };
}

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length)}… (${text.length - length} more characters)`;
}
