// A permission gate, and a tool that opens the other kinds of dialog.
export default function (pi) {
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (toolName !== "bash" || (await ctx.ui.confirm("Run this?", input.command))) return undefined;
    return { block: true, reason: "not allowed" };
  });
  pi.registerTool({
    name: "survey",
    label: "survey",
    description: "survey",
    parameters: { type: "object", properties: {} },
    async execute(_id, _args, _signal, _update, { ui }) {
      const answers = await Promise.all([ui.select("Which?", ["red", "gr\teen"]), ui.input("Why?")]);
      answers.push(await ui.confirm("Quick!", "", { timeout: 1 }));
      return { content: [{ type: "text", text: JSON.stringify(answers) }], details: {} };
    },
  });
}
