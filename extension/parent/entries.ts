// What a session's entries say of its dealings with the fleet, so that no daemon is started to ask.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Details } from "./receipts.ts";

/** The entries for what no message shows. */
export const STARTED = "pifleet-started";
export const SCHEDULED = "pifleet-scheduled";

export const isSchedule = (entry: SessionEntry) => entry.type === "custom" && entry.customType === SCHEDULED;

export function isOurs(entry: SessionEntry): boolean {
  if (entry.type === "custom") return entry.customType === STARTED || isSchedule(entry);
  const { details } = (entry.type === "message" ? entry.message : entry) as { details?: Details };
  return details?.pifleet !== undefined;
}
