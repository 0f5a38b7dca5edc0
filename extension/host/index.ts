// The session host: runs in a Pi process of the daemon's and gives each child a session.
import { type ExtensionAPI, VERSION } from "@earendil-works/pi-coding-agent";
import { Child } from "./child.ts";
import { connect } from "./pipe.ts";
import { Registries } from "./registry.ts";
import { separateChildren } from "./scope.ts";

export default function host(pi: ExtensionAPI): void {
  pi.on("session_start", (_event, ctx) => {
    separateChildren();
    const registries = new Registries(ctx.modelRegistry.getProvider("llama.cpp"));
    const children = new Map<string, Child>();

    const send = connect(({ type, session, open, mail, dialog, value }) => {
      if (type === "ping") send({ type: "pong" });
      if (type === "abort") children.get(session)?.abort();
      if (type === "steer") children.get(session)?.mailbox.add(mail ?? []);
      if (type === "permit") children.get(session)?.barrier.lift();
      if (type === "proceed") children.get(session)?.pauses.proceed();
      if (type === "answer") children.get(session)?.dialogs.answer(dialog, value);
      if (type === "open" && open) {
        const child = new Child(open, registries, (frame) => send({ ...frame, session }));
        children.set(session, child);
        void child.run().finally(() => children.delete(session));
      }
    });
    send({ type: "hello", text: VERSION });
  });
}
