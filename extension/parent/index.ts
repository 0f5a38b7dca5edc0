// pifleet's Pi extension: it turns tool calls into requests to the daemon.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default async function pifleet(pi: ExtensionAPI): Promise<void> {
  // Children, and any Pi that a child starts, must not delegate.
  if (process.env.PIFLEET_RUN) return;
  const [{ Fleet }, { runTool }] = await Promise.all([import("./fleet.ts"), import("./run-tool.ts")]);

  const fleet = new Fleet();
  pi.registerTool(runTool(pi, fleet));
  pi.on("session_shutdown", () => fleet.close());
}
