// pifleet's Pi extension: it turns tool calls into requests to the daemon, and brings the results back.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { askSetup } from "./binary.ts";

export default async function pifleet(pi: ExtensionAPI): Promise<void> {
  // Children, and any Pi that a child starts, must not delegate.
  if (process.env.PIFLEET_RUN) return;
  // The binary works while Pi loads. It is asked again if this guess proves wrong.
  const guess = { cwd: process.cwd(), setup: askSetup(process.cwd()) };
  const { attach } = await import("./attach.ts");
  attach(pi, (cwd, trusted) => (cwd === guess.cwd && trusted === undefined ? guess.setup : askSetup(cwd, trusted)));
}
