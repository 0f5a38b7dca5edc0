// Opens `pifleet top` on this conversation. Pi lends it the terminal, and goes on working meanwhile.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, matchesKey, type TUI } from "@earendil-works/pi-tui";
import type { Caller } from "./api.gen.ts";
import { installed } from "./binary.ts";
import { piCommand } from "./caller.ts";
import { fitted } from "./lines.ts";

const NOTHING = fitted(() => []);
const HINT = "pifleet-dashboard";
/** The terminal sends these to Pi as well, and they would end it. */
const SHARED_SIGNALS = ["SIGINT", "SIGQUIT"] as const;

export async function openDashboard(ctx: ExtensionContext, standing: Caller, ...args: string[]): Promise<void> {
  const caller = JSON.stringify({ ...standing, pi: piCommand() });
  const command = ["top", `--owner=${ctx.sessionManager.getSessionId()}`, `--caller=${caller}`, ...args];
  const failure = await ctx.ui.custom<string>((tui, _theme, _keys, done) => {
    void lendTerminal(tui, command).then(done, ({ message }) => done(`${message}; run \`pifleet install\` again`));
    return NOTHING;
  });
  if (failure) throw new Error(failure);
}

/** Returns what the command said if it failed. */
async function lendTerminal(tui: TUI, args: string[]): Promise<string> {
  const { binary, env } = installed();
  const ignore = () => {};
  for (const signal of SHARED_SIGNALS) process.on(signal, ignore);
  tui.stop({ preserveScreen: true });
  try {
    const top = spawn(binary, args, { env, stdio: ["inherit", "inherit", "pipe"] });
    const [said] = await Promise.all([text(top.stderr), once(top, "close")]);
    return said.trim();
  } finally {
    tui.start();
    tui.requestRender(true);
    for (const signal of SHARED_SIGNALS) process.off(signal, ignore);
  }
}

/** Calls `open` at Down then Enter in an empty prompt. Returns how to stop listening. */
export function onDownThenEnter(ctx: ExtensionContext, open: () => void, occupied: () => boolean): () => void {
  const { ui } = ctx;
  let armed = false;
  let prompting = false;
  // Only a widget is given the TUI, which knows whether a list of Pi's own has the keys.
  const hint = (tui: TUI) => {
    const focused = (tui as TUI & { getFocusedComponent?(): object | null }).getFocusedComponent?.();
    prompting = Boolean(focused && "getText" in focused);
    return prompting ? fitted(() => [ui.theme.fg("accent", " › subagents: enter opens the dashboard")]) : NOTHING;
  };
  return ui.onTerminalInput((data) => {
    if (isKeyRelease(data)) return undefined;
    const entered = armed && prompting && matchesKey(data, "enter");
    const down = matchesKey(data, "down") && !occupied() && ui.getEditorText() === "";
    if (down) ui.setWidget(HINT, hint, { placement: "belowEditor" });
    else if (armed) ui.setWidget(HINT, undefined);
    armed = down;
    if (!entered) return undefined;
    open();
    return { consume: true };
  });
}
