// Which of the project's files are open, and which one is shown.

import { afterMove, isScript } from "./paths.ts";
import { fileAt, type Project } from "./project.ts";

const FIRST_TABS = 5;

export interface Tabs {
  openPaths: readonly string[];
  activePath: string;
}

export interface Move {
  from: string;
  to: string;
}

/** A small project opens with all its scripts, and a large one with its entry file. */
export function firstTabs({ entry, files }: Project): Tabs {
  const others = files.map(({ path }) => path).filter((path) => path !== entry && isScript(path));
  return { openPaths: others.length < FIRST_TABS ? [entry, ...others] : [entry], activePath: entry };
}

export function withTab({ openPaths }: Tabs, path: string): Tabs {
  return { openPaths: openPaths.includes(path) ? openPaths : [...openPaths, path], activePath: path };
}

/** The last tab stays. */
export function withoutTab({ openPaths, activePath }: Tabs, path: string): Tabs {
  const rest = openPaths.filter((open) => open !== path);
  const neighbour = rest[openPaths.indexOf(path)] ?? rest.at(-1);
  if (!neighbour) return { openPaths, activePath };
  return { openPaths: rest, activePath: path === activePath ? neighbour : activePath };
}

/** Tabs follow their files, and close with them. */
export function tabsAfterChange(tabs: Tabs, project: Project, move: Move | undefined): Tabs {
  const moved = (path: string) => (move ? afterMove(path, move.from, move.to) : path);
  const openPaths = tabs.openPaths.map(moved).filter((path) => fileAt(project, path));
  const active = moved(tabs.activePath);
  const activePath = openPaths.includes(active) ? active : (openPaths.at(-1) ?? project.entry);
  return withTab({ openPaths, activePath }, activePath);
}
