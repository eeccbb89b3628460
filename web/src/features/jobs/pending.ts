// The jobs sent from this browser that its user has yet to see the end of. The toolbar counts them.

import { forget, remember, rememberedKeys } from "../../lib/storage.ts";

const KEY = "job.";

export function awaitedJobs(): string[] {
  return rememberedKeys("localStorage", KEY).map((key) => key.slice(KEY.length));
}

export function awaitJob(id: string): void {
  remember("localStorage", KEY + id, true);
}

export function stopAwaiting(id: string): void {
  forget("localStorage", KEY + id);
}
