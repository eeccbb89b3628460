// The jobs sent from this browser that its user has yet to see the end of. The toolbar counts them.

import { removeStored, storedKeys, writeStored } from "../../lib/storage.ts";

const KEY = "job.";

export function awaitedJobs(): string[] {
  return storedKeys("localStorage", KEY).map((key) => key.slice(KEY.length));
}

export function awaitJob(id: string): void {
  writeStored("localStorage", KEY + id, true);
}

export function stopAwaiting(id: string): void {
  removeStored("localStorage", KEY + id);
}
