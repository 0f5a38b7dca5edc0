import { stripVTControlCharacters } from "node:util";
import type { AgentToolResult, Theme, ToolRenderResultOptions } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Run } from "./api.gen.ts";

type Colour = Parameters<Theme["fg"]>[0];

const MARKERS: Record<Run["state"], [string, Colour]> = {
  queued: ["○", "muted"],
  starting: ["◐", "accent"],
  running: ["●", "accent"],
  succeeded: ["✓", "success"],
  failed: ["✗", "error"],
  timed_out: ["✗", "error"],
  orphaned: ["✗", "error"],
  cancelled: ["■", "warning"],
};

export function callRow(args: { agent?: string; task?: string }, theme: Theme): Component {
  const name = theme.fg("toolTitle", theme.bold(`subagent ${oneLine(args.agent)}`));
  return rows(() => [`${name} ${theme.fg("dim", oneLine(args.task))}`]);
}

/** One line of facts and one of activity or cause. Expanded, it shows what the model got. */
export function resultRow(
  result: AgentToolResult<{ run?: Run } | undefined>,
  { expanded }: ToolRenderResultOptions,
  theme: Theme,
): Component {
  const text = printable(result.content.map((part) => (part.type === "text" ? part.text : "")).join(""));
  const run = result.details?.run;
  if (!run) return rows((width) => wrapTextWithAnsi(theme.fg("error", text), width));

  const [marker, colour] = MARKERS[run.state];
  const lines = [`${theme.fg(colour, `${marker} ${run.state}`)} ${theme.fg("muted", facts(run))}`];
  if (expanded && text) return rows((width) => [...lines, ...wrapTextWithAnsi(theme.fg("toolOutput", text), width)]);
  const doing = run.queuePosition ? `#${run.queuePosition} in the queue: ${run.queueReason}` : run.activity;
  const detail = oneLine(run.error?.message ?? doing);
  return rows(() => (detail ? [...lines, `  ${theme.fg(run.error ? colour : "dim", detail)}`] : lines));
}

function facts({ id, model, usage, startedAt, endedAt }: Run): string {
  const tokens = usage.input + usage.output + usage.cacheRead + usage.cacheWrite;
  return [
    id,
    oneLine(model),
    tokens > 0 && `${new Intl.NumberFormat("en", { notation: "compact" }).format(tokens).toLowerCase()} tokens`,
    usage.cost > 0 && `$${usage.cost.toFixed(4)}`,
    startedAt && `${Math.round(((endedAt ?? Date.now()) - startedAt) / 1000)}s`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Pi crashes on a line wider than the screen, so every line is cut to fit. */
function rows(lines: (width: number) => string[]): Component {
  let drawn: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (drawn?.width !== width)
        drawn = { width, lines: lines(width).map((line) => truncateToWidth(line, width, "…")) };
      return drawn.lines;
    },
    invalidate() {
      drawn = undefined;
    },
  };
}

function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll("\t", "  ")
    .replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, "");
}

function oneLine(text: unknown): string {
  return printable(String(text ?? "").slice(0, 1000))
    .replace(/\s+/g, " ")
    .trim();
}
