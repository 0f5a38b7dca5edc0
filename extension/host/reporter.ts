import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { clip } from "./failure.ts";
import { fullName } from "./model.ts";
import type { Frame, Usage } from "./pipe.gen.ts";
import type { Send } from "./pipe.ts";

const FLUSH_MS = 30;
const PIECE_LENGTH = 64 * 1024;
const DETAIL_LENGTH = 2000;

/** Turns a session's events into frames, in order, with text deltas merged. */
export class Reporter {
  /** The latest assistant message, and how many the model has completed in this attempt. */
  answer: AssistantMessage | undefined;
  turns = 0;

  readonly #send: Send;
  #streamed = "";
  #unsent = "";
  #flushTimer: NodeJS.Timeout | undefined;
  #spent = "";

  constructor(send: Send) {
    this.#send = send;
  }

  send(frame: Frame): void {
    this.#flush();
    this.#send(frame);
  }

  opened(session: AgentSession): void {
    this.send({
      type: "opened",
      model: session.model && fullName(session.model),
      thinking: session.thinkingLevel,
      usage: usageOf(session),
    });
  }

  /** Makes the text the child's answer, in place of its latest message. */
  conclude(text: string): void {
    this.#beginMessage();
    this.#text(text);
  }

  note(text: string): void {
    this.send({ type: "note", text: clip(text, DETAIL_LENGTH) });
  }

  observe(session: AgentSession, event: AgentSessionEvent): void {
    switch (event.type) {
      // A last answer's cost goes with the outcome, so that no limit stops a run that has finished.
      case "turn_start":
        this.spent(session);
        this.#beginMessage();
        break;
      case "message_update":
        if (event.assistantMessageEvent.type === "text_delta") this.#text(event.assistantMessageEvent.delta);
        break;
      case "message_end":
        if (event.message.role === "assistant") this.#endMessage(event.message);
        break;
      case "tool_execution_start":
        this.spent(session);
        this.send({ type: "tool", tool: clip(event.toolName, 200), text: summarise(event.args) });
        break;
      case "tool_execution_end": {
        const text = clip(textOf(event.result?.content ?? []), DETAIL_LENGTH);
        this.send({ type: "toolResult", tool: clip(event.toolName, 200), text, failed: event.isError });
        break;
      }
      case "compaction_end":
        this.spent(session);
        if (event.result) this.send({ type: "compacted", text: event.reason, tokens: event.result.tokensBefore });
        break;
      case "compaction_start":
        this.note("compacting the conversation");
        break;
      case "auto_retry_start":
        this.send({
          type: "retry",
          text: clip(event.errorMessage, DETAIL_LENGTH),
          attempt: event.attempt + 1,
          attempts: event.maxAttempts + 1,
        });
        break;
    }
  }

  /** Reports the session's usage, compactions included, if it has changed. */
  spent(session: AgentSession): void {
    const usage = usageOf(session);
    if (JSON.stringify(usage) === this.#spent) return;
    this.#spent = JSON.stringify(usage);
    // A virtual model routes each request to another.
    const routed = this.answer && this.answer.model !== session.model?.id ? this.answer.model : undefined;
    this.send({ type: "spent", usage, model: this.answer?.responseModel ?? routed });
  }

  #beginMessage(): void {
    this.send({ type: "message" });
    this.#streamed = "";
  }

  /** The final message counts: a provider may not stream all of it, and an extension may rewrite it. */
  #endMessage(message: AssistantMessage): void {
    this.answer = message;
    if (!completed(message)) return;
    this.turns++;
    const text = textOf(message.content);
    if (!text.startsWith(this.#streamed)) this.#beginMessage();
    this.#text(text.slice(this.#streamed.length));
  }

  #text(delta: string): void {
    this.#streamed += delta;
    this.#unsent += delta;
    this.#flushTimer ??= setTimeout(() => this.#flush(), FLUSH_MS);
  }

  /** Never ends a piece between the halves of a surrogate pair. */
  #flush(): void {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = undefined;
    for (;;) {
      const text = this.#unsent.slice(0, PIECE_LENGTH).replace(/[\ud800-\udbff]$/, "");
      if (!text) return;
      this.#unsent = this.#unsent.slice(text.length);
      this.#send({ type: "text", text });
    }
  }
}

export function completed({ stopReason }: AssistantMessage): boolean {
  return stopReason !== "error" && stopReason !== "aborted";
}

/** Read from the whole session, so that it covers every attempt and generation once. */
function usageOf(session: AgentSession): Usage {
  const { tokens, cost, toolCalls } = session.getSessionStats();
  const entries = session.sessionManager.getEntries();
  const answers = entries.flatMap((entry) =>
    entry.type === "message" && entry.message.role === "assistant" && completed(entry.message) ? [entry.message] : [],
  );
  return {
    turns: answers.length,
    input: tokens.input,
    output: tokens.output,
    cacheRead: tokens.cacheRead,
    cacheWrite: tokens.cacheWrite,
    cost,
    toolUses: toolCalls,
    compactions: entries.filter(({ type }) => type === "compaction").length,
    contextWindow: session.model?.contextWindow,
    contextTokens: answers.at(-1)?.usage.totalTokens ?? 0,
  };
}

export function textOf(content: readonly { type: string; text?: string }[]): string {
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

function summarise(args: unknown): string {
  const json = JSON.stringify(args ?? {}, (_key, value) =>
    typeof value === "string" ? clip(value, DETAIL_LENGTH) : value,
  );
  return clip(json, 8 * DETAIL_LENGTH);
}
