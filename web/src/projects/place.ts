// Which project a visit opens: the example in the address, else what this tab, or any tab, last had open.

import { pagePath, percentDecoded, serverUrl } from "../api/urls.ts";
import { readStored, writeStored } from "../lib/storage.ts";
import { type Project, studentOf } from "./project.ts";

export type Place = { example: string } | { project: string };
type Marked = Place & { person?: string };

/** What another person had open is not offered. */
export function placeToOpen(person: string | undefined): Place | undefined {
  const example = /^examples\/([^/]+)\/?$/.exec(pagePath())?.[1];
  if (example) return { example: percentDecoded(example) };
  const place = readStored<Marked>("sessionStorage", "place") ?? readStored<Marked>("localStorage", "place");
  const whose = place && "project" in place ? (place.person ?? studentOf(place.project)) : undefined;
  return whose === undefined || whose === person ? place : undefined;
}

/** Makes a reload come back to `project`, and the address a link to it if it is an example. */
export function markPlace({ id, example, name }: Project, person: string | undefined): void {
  const place: Marked = example ? { example } : { project: id, person };
  writeStored("sessionStorage", "place", place);
  writeStored("localStorage", "place", place);
  const path = example ? `examples/${encodeURIComponent(example)}` : "";
  if (path !== pagePath()) history.replaceState(null, "", serverUrl(path));
  document.title = `${name} · Torchyard`;
}
