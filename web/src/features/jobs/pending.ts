// A job sent from this browser is pending until its user has seen it end. The toolbar counts them.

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
