import { randomUUID } from "node:crypto";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import { clip } from "./failure.ts";
import type { Dialog } from "./pipe.gen.ts";

const MAX_OPTIONS = 200;

/** Forwards the dialogs of a child's extensions, one at a time. Whatever is not answered is denied. */
export class Dialogs {
  readonly #show: (dialog: Dialog | undefined) => void;
  /** The first is the one on show. */
  #waiting: { dialog: Dialog; resolve(value: string | undefined): void }[] = [];
  #closed = false;

  constructor(show: (dialog: Dialog | undefined) => void) {
    this.#show = show;
  }

  /** Adds the dialogs to a UI that does nothing. */
  within(inert: ExtensionUIContext): ExtensionUIContext {
    return {
      ...inert,
      confirm: async (title, message, opts) =>
        (await this.#ask({ kind: "confirm", title, message }, opts)) !== undefined,
      input: (title, message, opts) => this.#ask({ kind: "input", title, message }, opts),
      editor: (title, message) => this.#ask({ kind: "editor", title, message }),
      select: async (title, options, opts) =>
        options[Number.parseInt((await this.#ask({ kind: "select", title, options }, opts)) ?? "", 10)],
    };
  }

  answer(id: string | undefined, value?: string): void {
    const at = this.#waiting.findIndex(({ dialog }) => dialog.id === id);
    if (at >= 0) this.#waiting.splice(at, 1)[0]?.resolve(value);
    if (at === 0) this.#show(this.#waiting[0]?.dialog);
  }

  close(): void {
    this.#closed = true;
    for (const { resolve } of this.#waiting.splice(0)) resolve(undefined);
  }

  async #ask(
    { kind, title, message, options }: Omit<Dialog, "id">,
    { signal, timeout }: ExtensionUIDialogOptions = {},
  ): Promise<string | undefined> {
    if (this.#closed || signal?.aborted) return undefined;
    const dialog: Dialog = {
      id: randomUUID(),
      kind,
      title: clip(String(title), 20_000),
      message: clip(String(message ?? ""), 100_000),
      options: options?.slice(0, MAX_OPTIONS).map((option) => clip(String(option), 500)),
    };
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    if (this.#waiting.push({ dialog, resolve }) === 1) this.#show(dialog);
    const withdraw = () => this.answer(dialog.id);
    const timer = timeout ? setTimeout(withdraw, timeout) : undefined;
    signal?.addEventListener("abort", withdraw);
    return promise.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", withdraw);
    });
  }
}
