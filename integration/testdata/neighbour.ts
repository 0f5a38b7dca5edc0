// Another extension, which knows pifleet only through pi.events. It tells the test all that it hears.
const EVENTS = "ready scheduler_ready settings_loaded created started steered compacted completed failed scheduled";

export default function (pi) {
  let ui = null;
  const heard = [];
  const tell = (...what) => {
    heard.push(
      what.map((part) => (typeof part === "string" ? part : JSON.stringify(part).replaceAll('"', ""))).join(" "),
    );
    if (ui) for (const line of heard.splice(0)) ui.notify(`heard ${line}`);
  };
  for (const event of EVENTS.split(" ")) pi.events.on(`subagents:${event}`, (data) => tell(event, data));
  pi.on("session_start", (_event, ctx) => {
    ui = ctx.ui;
  });
  pi.registerCommand("rpc", {
    handler: async (line) => {
      const [verb, request] = JSON.parse(line);
      const requestId = crypto.randomUUID();
      const stop = pi.events.on(`subagents:rpc:${verb}:reply:${requestId}`, (reply) => {
        stop();
        tell("reply", reply);
      });
      pi.events.emit(`subagents:rpc:${verb}`, { ...request, requestId });
    },
  });
}
