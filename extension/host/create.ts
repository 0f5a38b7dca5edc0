import { dirname, join } from "node:path";
import type { Provider } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  type AgentSessionServices,
  type CreateAgentSessionOptions,
  createAgentSessionFromServices,
  createAgentSessionServices,
  createCodemodeExtension,
  createMcpExtension,
  createToolSearchExtension,
  DefaultPackageManager,
  DefaultResourceLoader,
  getAgentDir,
  ModelRuntime,
  SessionManager,
  SettingsManager,
  type Skill,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { endsWithin } from "./deadline.ts";
import { Failure, type Warn } from "./failure.ts";
import { chooseModel, fullName } from "./model.ts";
import type { Opening } from "./pipe.gen.ts";
import { startOverIfUnanswered } from "./prompt.ts";
import { chooseExtensions, chooseSkills, chooseTools, skillText } from "./selection.ts";

/** How long one child's extensions may keep the next child's from loading. */
const LOAD_TURN_MS = 5000;

interface Created {
  session: AgentSession;
  /** The model that the session must keep, unless that was left to Pi. */
  routed: string | undefined;
}

/** Creates a child's session, with settings, models and extensions of its own. */
export async function createSession(
  opening: Opening,
  llama: Provider | undefined,
  customTools: ToolDefinition[],
  warn: Warn,
): Promise<Created> {
  const { settings } = opening;
  const services = await inTurn(() => createServices(opening, llama, warn));
  const [broken] = [
    ...services.resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
    ...services.diagnostics.filter(({ type }) => type === "error").map(({ message }) => message),
  ];
  if (broken) {
    const fix = "fix or remove it, or give the role `extensions: false`";
    throw new Failure("extension_error", `an extension failed to load; ${fix}. ${broken}`);
  }
  const sessionManager = SessionManager.open(opening.sessionFile, dirname(opening.sessionFile), opening.cwd);
  startOverIfUnanswered(opening, sessionManager);
  const model = chooseModel(services.modelRuntime, settings, warn);
  const tools = chooseTools(settings.tools.names ?? [], services.resourceLoader.getExtensions().extensions);
  const { session } = await createAgentSessionFromServices({
    services,
    sessionManager,
    model,
    thinkingLevel: settings.thinking as CreateAgentSessionOptions["thinkingLevel"],
    tools: settings.tools.only ? tools : undefined,
    excludeTools: settings.deniedTools,
    customTools,
  });
  if (!settings.tools.only) session.setActiveToolsByName([...session.getActiveToolNames(), ...tools]);
  return { session, routed: model && fullName(model) };
}

let turn: Promise<unknown> = Promise.resolve();

/** Pi caches extension modules for the whole process, so children load theirs one at a time. */
function inTurn<T>(load: () => Promise<T>): Promise<T> {
  const previous = turn;
  const loading = previous.then(load);
  turn = previous.then(() => endsWithin(LOAD_TURN_MS, loading));
  return loading;
}

let spareLoader: DefaultResourceLoader | undefined;

/** Reloading any loader empties Pi's module cache, which gives the next child fresh module state. */
async function forgetExtensionModules(agentDir: string): Promise<void> {
  if (!spareLoader) {
    spareLoader = new DefaultResourceLoader({
      cwd: agentDir,
      agentDir,
      settingsManager: SettingsManager.inMemory({}, { projectTrusted: false }),
      noExtensions: true,
      noSkills: true,
      noPromptTemplates: true,
      noThemes: true,
      noContextFiles: true,
    });
  }
  await spareLoader.reload();
}

async function createServices(
  { cwd, settings }: Opening,
  llama: Provider | undefined,
  warn: Warn,
): Promise<AgentSessionServices> {
  const agentDir = getAgentDir();
  await forgetExtensionModules(agentDir);
  const modelRuntime = await ModelRuntime.create({
    authPath: join(agentDir, "auth.json"),
    modelsPath: join(agentDir, "models.json"),
    refreshOnCreate: false,
  });
  // Registering a provider starts a refresh that nobody awaits, and that voids any other under
  // way, so that credentials seem to be missing. They are held back in favour of one at the end.
  const { refresh } = modelRuntime;
  modelRuntime.refresh = async () => ({ aborted: false, errors: new Map() });
  if (llama) modelRuntime.registerNativeProvider(llama);
  const builtin = { builtin: true, replaceable: true };
  const extensionFactories = [
    { name: "codemode", factory: createCodemodeExtension(), ...builtin },
    { name: "tool-search", factory: createToolSearchExtension(), ...builtin },
    { name: "mcp", factory: createMcpExtension(), ...builtin },
  ];
  // Without this Pi would load the project's extensions whatever its trust.
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: settings.trusted });
  const selective = settings.extensions.only || settings.excludedExtensions !== undefined;
  const builtinExtensions = extensionFactories.map(({ name }) => name);
  const installed = selective
    ? await new DefaultPackageManager({ cwd, agentDir, settingsManager, builtinExtensions }).resolve()
    : undefined;
  let preloaded: Skill[] = [];
  const services = await createAgentSessionServices({
    cwd,
    agentDir,
    modelRuntime,
    settingsManager,
    resourceLoaderOptions: {
      noThemes: true,
      noExtensions: selective,
      additionalExtensionPaths: installed && chooseExtensions(installed.extensions, settings, warn),
      noContextFiles: !settings.projectContext,
      extensionFactories,
      skillsOverride: (base) => {
        const skills = chooseSkills(base.skills, settings.skills);
        preloaded = settings.skills.only ? skills : [];
        return { ...base, skills };
      },
      systemPromptOverride: (base) => (settings.replacePrompt ? settings.prompt : base),
      appendSystemPromptOverride: (base) => [
        ...base,
        ...(settings.replacePrompt ? [] : [settings.prompt]),
        ...preloaded.map(skillText),
      ],
    },
  });
  modelRuntime.refresh = refresh;
  await modelRuntime.refresh({ allowNetwork: false });
  return services;
}
