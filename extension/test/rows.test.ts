import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import { fitted } from "../parent/lines.ts";
import { callRow, card, resultRow } from "../parent/rows.ts";
import { Status, widgetLines } from "../parent/status.ts";

const theme = { fg: (_colour, text) => `\x1b[36m${text}\x1b[39m`, bold: (text) => text };
const usage = { input: 12_000, output: 400, cacheRead: 0, cacheWrite: 0, cost: 0.04 };
const run = (fields) => ({ id: "a", agent: "name", role: "scout", background: true, usage, ...fields });
const result = (runs, text = "") => ({ content: [{ type: "text", text }], details: { pifleet: { runs } } });
const plain = (component) => component.render(200).map(stripVTControlCharacters);

test("everything fits any width and carries no control sequence of the child's", () => {
  const hostile = "漢字\t😀 \x1b]0;title\x07\x1b[2J\r\nsecond\u009b line ".repeat(20);
  const texts = { agent: hostile, title: hostile, model: hostile, thinking: hostile, warnings: [hostile] };
  const runs = [
    run({ ...texts, state: "failed", error: { message: hostile } }),
    run({ ...texts, state: "running", role: hostile, activity: hostile }),
  ];
  const components = [callRow(hostile, hostile, theme), fitted((width) => widgetLines(runs, 3, theme, width, 40))];
  for (const expanded of [false, true]) {
    for (const shown of [[], runs.slice(1), runs]) {
      components.push(resultRow(result(shown, hostile), { expanded }, theme));
      components.push(card(result(shown, hostile), { expanded }, theme) ?? callRow("", "", theme));
    }
  }
  for (let width = 1; width <= 40; width++) {
    for (const line of components.flatMap((component) => component.render(width))) {
      assert.ok(visibleWidth(line) <= width, `${JSON.stringify(line)} is wider than ${width}`);
      assert.doesNotMatch(line.replace(/\p{Cc}\[\d*m/gu, ""), /\p{Cc}/u);
    }
  }
});

test("a queued row says why it waits, and a card what the run cost or why it failed", () => {
  const queued = run({ state: "queued", queuePosition: 2, queueReason: "the cap" });
  assert.equal(plain(resultRow(result([queued]), {}, theme))[1], "  #2 in the queue: the cap");
  const failed = { state: "failed", title: "Map it", model: "p/m", thinking: "high", error: { message: "no credit" } };
  assert.deepEqual(plain(card(result([run({ ...failed, startedAt: 1000, endedAt: 64_000 })]), {}, theme)), [
    " subagent name Map it",
    " ✗ failed a · 1m03s · 12k tokens · $0.0400 · p/m (high)",
    "   no credit",
  ]);
});

test("a finished run stays five minutes, and nothing is redrawn meanwhile", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout", "Date"], now: 1_000_000 });
  const drawn = [];
  const ui = {
    theme: { fg: (_colour, text) => text },
    setStatus: (_key, text) => drawn.push(text),
    setWidget: (_key, widget) => drawn.push(widget ? "widget" : "no widget"),
  };
  const status = new Status({ ui, mode: "tui", hasUI: true }, { showStatus: true, widget: "background" });
  const load = { running: 0, queued: 0, runs: [run({ state: "succeeded", startedAt: 1, endedAt: Date.now() })] };
  status.show(load);
  t.mock.timers.tick(299_999);
  status.show(load);
  assert.deepEqual(drawn, ["subagents: 1 done", "widget"]);
  t.mock.timers.tick(1);
  assert.deepEqual(drawn.slice(2), [undefined, "no widget"]);
});
