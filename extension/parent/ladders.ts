// /subagent-models. The binary reads and writes the config; each change is saved at once.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Caller, LadderChange, LadderFile, Ladders, Rung } from "./api.gen.ts";
import { pifleetAs } from "./binary.ts";
import { type Choice, pick } from "./picker.ts";
import { THINKING_LEVELS } from "./tool.ts";

const DIFFICULTIES = [1, 2, 3, 4, 5];

type End = "off" | "unset";

const describe = ({ maxDifficulty, model, thinking }: Rung) =>
  `up to ${maxDifficulty}: ${model ?? "the role's model"}${thinking ? ` (${thinking})` : ""}`;

export async function editLadders(ctx: ExtensionContext, caller: Caller, named: string): Promise<void> {
  if (!ctx.hasUI)
    throw new Error("/subagent-models needs Pi's interface; edit agentModels in pi-subagents.json instead");
  const ask = (change?: LadderChange) =>
    pifleetAs<Ladders>(caller, "ladders", `--change=${JSON.stringify(change ?? {})}`);
  const { roles, files } = await ask();
  const ladderIn = (file: LadderFile | undefined, role: string) => file?.ladders[role.toLowerCase()];
  const summary = (ladder: Rung[] | undefined) => ladder?.map(describe).join(" · ");
  const inUse = (role: string) => summary(ladderIn(files[1], role) ?? ladderIn(files[0], role));

  const role = named
    ? roles.find((name) => name.toLowerCase() === named.toLowerCase())
    : await pick(
        ctx,
        "Models for which role?",
        roles.map((name) => [name, name, inUse(name)]),
      );
  if (named && !role) throw new Error(`there is no role "${named}"; use one of ${roles.join(", ")}`);
  if (!role) return;
  const scopes = files.map((file): Choice<LadderFile> => [file, file.scope, file.path]);
  let file = files.length > 1 ? await pick(ctx, "Save where?", scopes) : files[0];
  while (file) {
    const { scope, path } = file;
    const own = ladderIn(file, role);
    const inherited = scope === "project" ? ladderIn(files[0], role) : undefined;
    const ends: Choice<End>[] = [];
    if (inherited && own?.length !== 0) ends.push(["off", "Turn routing off in this project"]);
    if (own) ends.push(["unset", inherited ? "Go back to your own ladder" : "Remove the ladder"]);
    const ladder = await changed(ctx, role, own ?? inherited ?? [], ends);
    if (!ladder) return;
    const saved = await ask({ scope, role, ladder: ladder === "unset" ? undefined : ladder });
    file = saved.files.find((other) => other.scope === scope);
    ctx.ui.notify(`Saved in ${path}. It applies from the next run.`);
  }
}

/** Returns the ladder after one change, or undefined when the user is done. */
async function changed(
  ctx: ExtensionContext,
  role: string,
  ladder: Rung[],
  ends: Choice<End>[],
): Promise<Rung[] | "unset" | undefined> {
  for (;;) {
    const action = await pick<Rung | End | "add" | "done">(
      ctx,
      `The ladder of ${role}: the lowest rung that covers a task's difficulty is used`,
      [...ladder.map((rung): Choice<Rung> => [rung, describe(rung)]), ["add", "Add a rung"], ...ends, ["done", "Done"]],
    );
    if (!action || action === "done") return undefined;
    if (action === "off" || action === "unset") return action === "off" ? [] : action;
    const others = ladder.filter((rung) => rung !== action);
    const verb =
      action === "add"
        ? "change"
        : await pick(ctx, describe(action), [
            ["change", "Change"],
            ["remove", "Remove"],
          ]);
    if (verb === "remove") return others;
    const rung = verb && (await askRung(ctx));
    if (!rung) continue;
    const kept = others.filter(({ maxDifficulty }) => maxDifficulty !== rung.maxDifficulty);
    return [...kept, rung].sort((a, b) => a.maxDifficulty - b.maxDifficulty);
  }
}

async function askRung(ctx: ExtensionContext): Promise<Rung | undefined> {
  const models = ctx.modelRegistry
    .getAvailable()
    .map(({ provider, id, name }): Choice<string> => [`${provider}/${id}`, `${provider}/${id}`, name]);
  const model = await pick(ctx, "Which model?", [...models, ["inherit", "inherit", "the parent's"]]);
  if (!model) return undefined;
  const levels = THINKING_LEVELS.map((level): Choice<Pick<Rung, "thinking">> => [{ thinking: level }, level]);
  const effort = await pick(ctx, "Thinking level?", [[{}, "unset", "the role's, else the parent's"], ...levels]);
  if (!effort) return undefined;
  const maxDifficulty = await pick(
    ctx,
    "Up to which difficulty? Tasks have 3 unless they say otherwise",
    DIFFICULTIES.map((n) => [n, String(n)]),
  );
  return maxDifficulty ? { model, ...effort, maxDifficulty } : undefined;
}
