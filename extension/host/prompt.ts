import type { SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { clip, Failure } from "./failure.ts";
import type { Opening } from "./pipe.gen.ts";
import { completed } from "./reporter.ts";

/** A session that the model never answered has called no tool, and reads better with its task alone. */
export function startOverIfUnanswered({ begun, mail }: Opening, session: SessionManager): void {
  const said = session.getBranch().flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  const counts = (message: (typeof said)[number]) =>
    "pifleetMail" in message || (message.role === "assistant" && completed(message));
  if (!begun && !mail && said.length > 0 && !said.some(counts)) session.resetLeaf();
}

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
