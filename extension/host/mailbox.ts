import type { UserMessage } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Mail } from "./pipe.gen.ts";

/** The number is stored with the message, so no crash can make a session read its mail twice. */
type Numbered = UserMessage & { pifleetMail?: number };

/** Takes the messages that were sent to a child into its conversation, each once. */
export class Mailbox {
  readonly #early: Mail[];
  readonly #heard: (mail: number) => void;
  #session: AgentSession | undefined;
  /** The latest mail in the opening prompt, until that has entered the conversation. */
  #inPrompt = 0;

  constructor(early: Mail[], heard: (mail: number) => void) {
    this.#early = early;
    this.#heard = heard;
  }

  add(mail: Mail[]): void {
    if (!this.#session) this.#early.push(...mail);
    for (const { number, text } of mail) {
      const message: Numbered = { role: "user", content: text, timestamp: Date.now(), pifleetMail: number };
      // The session's own steer() would expand the text as a command or a template.
      this.#session?.agent.steer(message);
    }
  }

  /** Returns the opening prompt: the given words, then the mail that the session lacks. */
  open(session: AgentSession, words: string): string {
    this.#session = session;
    session.agent.steeringMode = "all";
    const read = session.sessionManager
      .getBranch()
      .reduce((n, entry) => (entry.type === "message" && (entry.message as Numbered).pifleetMail) || n, 0);
    if (read > 0) this.#heard(read);
    const unread = this.#early.filter(({ number }) => number > read);
    this.#inPrompt = unread.at(-1)?.number ?? 0;
    return [words, ...unread.map(({ text }) => text)].filter(Boolean).join("\n\n");
  }

  /** Pi writes the message to the session file right after this call. */
  entering(message: Numbered): void {
    if (this.#inPrompt > 0) message.pifleetMail ??= this.#inPrompt;
    this.#inPrompt = 0;
    const { pifleetMail } = message;
    if (pifleetMail) queueMicrotask(() => this.#heard(pifleetMail));
  }
}
