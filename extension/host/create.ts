import { dirname, join } from "node:path";
import type { Api, Model, Provider } from "@earendil-works/pi-ai";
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
    model: settings.model ? findModel(services.modelRuntime, settings.model) : undefined,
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

/** Takes `provider/id`, or an id that one usable provider has. Pi would fall back to its default silently. */
function findModel(runtime: ModelRuntime, name: string): Model<Api> {
  const fullName = (model: Model<Api>) => `${model.provider}/${model.id}`;
  const hasCredentials = (model: Model<Api>) => runtime.hasConfiguredAuth(model.provider);
  const all = runtime.getModels();
  const named = (key: (model: Model<Api>) => string) => all.filter((m) => key(m).toLowerCase() === name.toLowerCase());
  const exact = named(fullName);
  const matches = exact.length > 0 ? exact : named((model) => model.id);
  const [model, ...others] = matches.filter(hasCredentials);
  if (model && others.length === 0) return model;

  const list = (models: readonly Model<Api>[]) => models.slice(0, 12).map(fullName).join(", ") || "none";
  if (model)
    throw new Failure("unknown_model", `several providers have "${name}"; use one of ${list([model, ...others])}`);
  if (matches.length > 0) {
    throw new Failure(
      "no_credentials",
      `there are no credentials for ${list(matches)}; /login in Pi or set the API key`,
    );
  }
  const problem = runtime.getError() ? ` models.json has an error: ${runtime.getError()}` : "";
  throw new Failure(
    "unknown_model",
    `Pi has no model "${name}". Usable models include: ${list(all.filter(hasCredentials))}. ` +
      `A provider from an extension reaches children only if the extension is installed, not loaded with -e.${problem}`,
  );
}
