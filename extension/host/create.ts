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
  DefaultResourceLoader,
  getAgentDir,
  ModelRuntime,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { endsWithin } from "./deadline.ts";
import { Failure } from "./failure.ts";
import { chooseModel } from "./model.ts";
import type { Opening } from "./pipe.gen.ts";

/** How long one child's extensions may keep the next child's from loading. */
const LOAD_TURN_MS = 5000;

/** Creates a child's session, with settings, models and extensions of its own. */
export async function createSession(opening: Opening, llama: Provider | undefined): Promise<AgentSession> {
  const { settings } = opening;
  const services = await inTurn(() => createServices(opening, llama));
  const [broken] = [
    ...services.resourceLoader.getExtensions().errors.map(({ path, error }) => `${path}: ${error}`),
    ...services.diagnostics.filter(({ type }) => type === "error").map(({ message }) => message),
  ];
  if (broken) {
    const fix = "fix or remove it, or give the role `extensions: false`";
    throw new Failure("extension_error", `an extension failed to load; ${fix}. ${broken}`);
  }
  const { session } = await createAgentSessionFromServices({
    services,
    sessionManager: SessionManager.open(opening.sessionFile, dirname(opening.sessionFile), opening.cwd),
    model: chooseModel(services.modelRuntime, settings),
    thinkingLevel: settings.thinking as CreateAgentSessionOptions["thinkingLevel"],
    tools: settings.onlyTools ? (settings.tools ?? []) : undefined,
    excludeTools: settings.deniedTools,
  });
  if (!settings.onlyTools) session.setActiveToolsByName([...session.getActiveToolNames(), ...(settings.tools ?? [])]);
  return session;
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

async function createServices({ cwd, settings }: Opening, llama: Provider | undefined): Promise<AgentSessionServices> {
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
  const services = await createAgentSessionServices({
    cwd,
    agentDir,
    modelRuntime,
    // Without this Pi would load the project's extensions whatever its trust.
    settingsManager: SettingsManager.create(cwd, agentDir, { projectTrusted: settings.trusted }),
    resourceLoaderOptions: {
      noThemes: true,
      noExtensions: !settings.extensions,
      noContextFiles: !settings.projectContext,
      extensionFactories: [
        { name: "codemode", factory: createCodemodeExtension(), ...builtin },
        { name: "tool-search", factory: createToolSearchExtension(), ...builtin },
        { name: "mcp", factory: createMcpExtension(), ...builtin },
      ],
      systemPromptOverride: (base) => (settings.replacePrompt ? settings.prompt : base),
      appendSystemPromptOverride: (base) => (settings.replacePrompt ? base : [...base, settings.prompt]),
    },
  });
  modelRuntime.refresh = refresh;
  await modelRuntime.refresh({ allowNetwork: false });
  return services;
}
