import { stripVTControlCharacters } from "node:util";
import { type Component, truncateToWidth } from "@earendil-works/pi-tui";

/** Pi crashes on a line wider than the screen, so every line is cut to fit. */
export function fitted(lines: (width: number) => string[]): Component {
  let drawn: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (drawn?.width !== width) {
        drawn = { width, lines: lines(width).map((line) => truncateToWidth(line, width, "…")) };
      }
      return drawn.lines;
    },
    invalidate() {
      drawn = undefined;
    },
  };
}

/** Removes what a terminal would act on instead of showing. */
export function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll("\t", "  ")
    .replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, "");
}

export function oneLine(text: unknown): string {
  return printable(String(text ?? "").slice(0, 1000))
    .replace(/\s+/g, " ")
    .trim();
}
