import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { clip, Failure } from "./failure.ts";
import type { Opening } from "./pipe.gen.ts";

/** What an attempt says first: the task, which a session gets only once, or what interrupted it. */
export function firstWords({ task, notice, begun, sessionFile }: Opening, entries: SessionEntry[]): string {
  const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  if (!messages.some(({ role }) => role === "user")) {
    if (!begun) return task;
    throw new Failure("session_lost", `${sessionFile} is gone, so the run cannot be continued; start a new one`);
  }
  const last = messages.findLastIndex(({ role }) => role === "assistant");
  const answered = messages.slice(last).map((message) => message.role === "toolResult" && message.toolCallId);
  const asked = messages[last];
  const unanswered = (asked?.role === "assistant" ? asked.content : []).flatMap((part) =>
    part.type === "toolCall" && !answered.includes(part.id)
      ? [`Without a result: ${part.name} ${clip(JSON.stringify(part.arguments), 300)}`]
      : [],
  );
  return notice && [notice, ...unanswered].join("\n");
}
