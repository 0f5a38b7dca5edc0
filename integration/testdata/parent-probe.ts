// Does to a parent what the tests cannot do from outside.
export default function (pi) {
  let closed = 0;
  pi.on("ui_prompt_end", (_event, ctx) => ctx.ui.notify(`${++closed} closed`));
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
  pi.registerCommand("activate", {
    handler: async (_args, ctx) => {
      const sessionId = ctx.sessionManager.getSessionId();
      pi.events.emit("pi-ui-customization:activate-status", { key: "pi-subagents", sessionId });
    },
  });
  pi.events.on("pi-ui-customization:status-options", (options) => console.error(JSON.stringify(options)));

  // Loaded before pifleet, this runs once a wake-up is in the file and before it is acknowledged.
  pi.on("message_end", ({ message }) => {
    if (message.role === "custom" && process.env.DIE_ON_WAKE) setImmediate(() => process.kill(process.pid, "SIGKILL"));
  });

  pi.registerTool({
    name: "nested",
    label: "nested",
    description: "Calls another tool",
    parameters: { type: "object", properties: {} },
    execute: async (_id, { tool, args }, _signal, _update, ctx) => {
      const { result } = await ctx.executeTool(tool, args);
      return { content: result.content, details: {} };
    },
  });
}
