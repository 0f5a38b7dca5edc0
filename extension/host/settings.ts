import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { stampOf } from "./stamp.ts";

let latest: { key: string; global: string; project: string } | undefined;

/**
 * A child's own copy of Pi's settings. Pi locks a file to read it, and spins while
 * another Pi has the lock, so the files are read again only once they have changed.
 */
export function settingsFor(cwd: string, projectTrusted: boolean): SettingsManager {
  const files = [getAgentDir(), join(cwd, CONFIG_DIR_NAME)].map((folder) => join(folder, "settings.json"));
  const key = `${projectTrusted} ${stampOf(files)}`;
  if (latest?.key !== key) {
    // Without projectTrusted Pi would load the project's extensions whatever its trust.
    const read = SettingsManager.create(cwd, getAgentDir(), { projectTrusted });
    if (read.drainErrors().length > 0) return read;
    latest = {
      key,
      global: JSON.stringify(read.getGlobalSettings()),
      project: JSON.stringify(read.getProjectSettings()),
    };
  }
  const copy = { ...latest };
  return SettingsManager.fromStorage(
    {
      withLock(scope, edit) {
        copy[scope] = edit(copy[scope]) ?? copy[scope];
      },
    },
    { projectTrusted },
  );
}
