// What an address can say: which share, a whole project, and how to show either.

import { pagePath } from "../../api/urls.ts";
import { isNotebook } from "../../projects/paths.ts";
import { STAGE_LIMITS } from "../../protocol/limits.ts";
import type { ControlValue } from "../../protocol/stage.ts";

const CONTROL = "set.";
export const FRAGMENT_START = "#project=";

/** The file to show first, and values for controls by label. */
export interface LinkView {
  file: string | null;
  controls: Record<string, ControlValue>;
}

/** The id in `/s/ID` or `/embed/ID`. */
export function sharedId(): string | undefined {
  return /^(?:s|embed)\/(\w+)$/.exec(pagePath())?.[1];
}

export function hasProjectInFragment(): boolean {
  return location.hash.startsWith(FRAGMENT_START);
}

/** A link may have a recording to play, or a notebook to read, and neither needs Python. */
export function defersPython(): boolean {
  return sharedId() !== undefined || hasProjectInFragment();
}

/** What this page's query says, on top of what the share itself does. */
export function viewInAddress(share?: { open: string | null; controls: LinkView["controls"] }): LinkView {
  const query = new URLSearchParams(location.search);
  const controls = [...query]
    .filter(([name]) => name.startsWith(CONTROL))
    .slice(0, STAGE_LIMITS.controls)
    .map(([name, value]) => [name.slice(CONTROL.length), value.slice(0, STAGE_LIMITS.labelChars)]);
  return {
    file: query.get("file") ?? share?.open ?? null,
    controls: { ...share?.controls, ...Object.fromEntries(controls) },
  };
}

/** With its question mark, or empty. */
export function queryOf({ file, controls }: LinkView): string {
  const query = new URLSearchParams(file === null ? {} : { file });
  for (const [label, value] of Object.entries(controls)) query.append(CONTROL + label, String(value));
  return query.size > 0 ? `?${query}` : "";
}

/** The notebook that a link shows: the file that it opens, or else its entry. */
export function notebookOf(entry: string, open: string | null): string | undefined {
  return [open ?? "", entry].find(isNotebook);
}
