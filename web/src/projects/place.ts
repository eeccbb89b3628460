// Which project a visit opens: the example in the address, else what this tab, or any tab, last had open.

import { pagePath, percentDecoded, serverUrl } from "../api/urls.ts";
import { readStored, writeStored } from "../lib/storage.ts";
import type { Project } from "./project.ts";

export type Place = { example: string } | { project: string };

export function placeToOpen(): Place | undefined {
  const example = /^examples\/([^/]+)\/?$/.exec(pagePath())?.[1];
  if (example) return { example: percentDecoded(example) };
  return readStored<Place>("sessionStorage", "place") ?? readStored<Place>("localStorage", "place");
}

/** Makes a reload come back to `project`, and the address a link to it if it is an example. */
export function markPlace({ id, example, name }: Project): void {
  const place: Place = example ? { example } : { project: id };
  writeStored("sessionStorage", "place", place);
  writeStored("localStorage", "place", place);
  const path = example ? `examples/${encodeURIComponent(example)}` : "";
  if (path !== pagePath()) history.replaceState(null, "", serverUrl(path));
  document.title = `${name} · Torchyard`;
}
