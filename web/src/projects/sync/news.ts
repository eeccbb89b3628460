// What the user is told of saving and merging.

import { ServerError } from "../../api/client.ts";
import { messageOf } from "../../lib/errors.ts";
import type { Project } from "../project.ts";
import type { Clash } from "./merge.ts";

const NAMES_TOLD = 3;
/** No answer at all, or a proxy's while the server behind it is down. */
const UNREACHABLE = [0, 502, 504];

export function isOffline(error: unknown): boolean {
  return error instanceof ServerError && error.subject === "server" && UNREACHABLE.includes(error.status);
}

export function clashNews({ name }: Project, clashes: readonly Clash[]): string {
  const pairs = some(clashes.map(({ path, aside }) => `${path} and ${aside}`));
  return `“${name}” was also changed in another place, in a way that cannot be merged. Both versions are kept: ${pairs}. Take what you need, and delete the other.`;
}

export function lossNews(paths: readonly string[]): string {
  return `The server no longer has ${some(paths)}, perhaps because it was restored from a backup. The rest of the project is kept, and its history may have an earlier version.`;
}

export function refusalNews(name: string, error: unknown, isCached: boolean): string {
  const fate = isCached
    ? "Your changes are kept in this browser, and the page keeps trying."
    : "This browser's storage is full or turned off too, so download your files before you leave.";
  const reason = isOffline(error) ? "It cannot be reached." : messageOf(error);
  return `“${name}” is not being saved on the server. ${reason} ${fate}`;
}

function some(names: readonly string[]): string {
  const more = names.length - NAMES_TOLD;
  return names.slice(0, NAMES_TOLD).join("; ") + (more > 0 ? `; and ${more} more` : "");
}
