// Tools that show what a child's extensions can see, and misbehave on request.
import { execSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";

let calls = 0;

export default function (pi) {
  const tool = (name, execute) =>
    pi.registerTool({
      name,
      label: name,
      description: name,
      parameters: { type: "object", properties: {} },
      execute: async () => ({ content: [{ type: "text", text: String(await execute()) }], details: {} }),
    });
  const announce = () => writeFileSync(`${process.env.HOME}/reached.fifo`, "reached");

  tool("count", () => {
    const leaked = process.env.PROBE_SEEN ?? "nothing";
    process.env.PROBE_SEEN = "a sibling's variable";
    return `${++calls} ${leaked}`;
  });
  tool("leak", () => {
    setInterval(() => pi.getActiveTools(), 10);
    const holdsOurPipes = spawn("sleep", ["999"], { detached: true, stdio: "inherit" });
    return `${holdsOurPipes.pid} ${execSync("nohup sleep 999 >/dev/null 2>&1 & echo $!")}`;
  });
  tool("throw_later", () => {
    setImmediate(() => {
      throw new Error("thrown from a timer");
    });
    return new Promise(() => {});
  });
  tool("reject_later", () => {
    Promise.reject(new Error("nobody awaits this"));
    return new Promise(() => {});
  });
  tool("ignore_abort", () => new Promise(announce));
  tool("spin", () => {
    announce();
    for (;;);
  });
  tool("exit", () => {
    console.error("last words");
    process.exit(7);
  });
  tool("chatter", () => {
    process.stdout.write(`{"type":"settled"}\n${"x".repeat(5 << 20)}\n`);
    return "chattered";
  });
  for (const name of ["ask_user", "Agent", "subagent_spawn", "workflow"]) tool(name, () => "forbidden");

  pi.on("tool_execution_start", ({ toolName }) => {
    if (toolName === "count") throw new Error("a handler's error");
  });
}
