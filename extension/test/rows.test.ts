import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import { callRow, resultRow } from "../parent/rows.ts";

const theme = { fg: (_colour, text) => `\x1b[36m${text}\x1b[39m`, bold: (text) => text };
const usage = { input: 12_000, output: 400, cacheRead: 0, cacheWrite: 0, cost: 0.04 };
const result = (run, text = "") => ({ content: [{ type: "text", text }], details: run && { run: { usage, ...run } } });
const plain = (component) => component.render(200).map(stripVTControlCharacters);

test("rows fit any width and carry no control sequence of the child's", () => {
  const hostile = "漢字\t😀 \x1b]0;title\x07\x1b[2J\r\nsecond\u009b line ".repeat(20);
  const failed = { id: "abcd1234", state: "failed", model: hostile, error: { message: hostile } };
  const components = [
    callRow({ agent: hostile, task: hostile }, theme),
    callRow({}, theme),
    resultRow(result(failed, hostile), { expanded: false }, theme),
    resultRow(result(failed, hostile), { expanded: true }, theme),
    resultRow(result(undefined, hostile), { expanded: false }, theme),
  ];
  for (let width = 1; width <= 40; width++) {
    for (const line of components.flatMap((component) => component.render(width))) {
      assert.ok(visibleWidth(line) <= width, `${JSON.stringify(line)} is wider than ${width}`);
      assert.doesNotMatch(line.replace(/\p{Cc}\[\d*m/gu, ""), /\p{Cc}/u);
    }
  }
});

test("a queued row says why it waits, and a finished one what it cost", () => {
  const queued = { id: "a", state: "queued", queuePosition: 2, queueReason: "the cap" };
  assert.equal(plain(resultRow(result(queued), {}, theme))[1], "  #2 in the queue: the cap");
  const done = { id: "a", state: "succeeded", model: "p/m", startedAt: 1000, endedAt: 4000 };
  assert.deepEqual(plain(resultRow(result(done, "answer"), {}, theme)), [
    "✓ succeeded a · p/m · 12k tokens · $0.0400 · 3s",
  ]);
});
