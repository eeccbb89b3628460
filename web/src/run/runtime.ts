// Fetches Python and the torch client once, through the page's HTTP cache, for every sandbox to boot from.

import { type Boot, RUNTIME_FILES } from "../protocol.ts";
import { build, health, ServerError, serverGone, stalePage } from "../server/api.ts";

let fetched: Promise<Boot> | undefined;

/** After a failure, the next call tries again. */
export function loadRuntime(): Promise<Boot> {
  fetched ??= fetchRuntime().catch((error) => {
    fetched = undefined;
    throw error instanceof ServerError ? error : serverGone();
  });
  return fetched;
}

async function fetchRuntime(): Promise<Boot> {
  const url = `${location.origin}/runtime/${build}/`;
  const entries = RUNTIME_FILES.map(async (name) => {
    const response = await fetch(url + name);
    if (response.ok) return [name, await response.blob()];
    if ((await health()).build !== build) throw stalePage();
    throw new ServerError("server", `The server could not give ${name} (status ${response.status}).`);
  });
  return { url, files: Object.fromEntries(await Promise.all(entries)) };
}
