// The jobs sent from this browser that its user has yet to see the end of. The toolbar counts them.

import { removeStored, storedKeys, writeStored } from "../../lib/storage.ts";

const KEY = "job.";

export function pendingJobs(): string[] {
  return storedKeys("localStorage", KEY).map((key) => key.slice(KEY.length));
}

export function addPendingJob(id: string): void {
  writeStored("localStorage", KEY + id, true);
}

export function removePendingJob(id: string): void {
  removeStored("localStorage", KEY + id);
}
