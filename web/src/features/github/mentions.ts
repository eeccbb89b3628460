// The paths and modules that a notebook or a script speaks of. Nothing is run, so these are only guesses, and they
// decide only which files are fetched first.

import { percentDecoded } from "../../api/urls.ts";
import { MAX_PATH_CHARS } from "../../protocol/limits.ts";

const MAX_TEXT_CHARS = 2_000_000;
const QUOTED = /"([^"\n]{1,200})"|'([^'\n]{1,200})'/g;
const LINKED = /\]\(<([^>\n]{1,200})>|\]\(([^)\s]{1,200})|^\[[^\]\n]{1,200}\]: +(\S{1,200})/gm;
const SHELL_LINE = /^[ \t]*[!%].*/gm;
const IMPORT = /^[ \t]*(?:from +([\w.]+) +)?import +\(?([\w., ]+)/gm;
const JOINED = /(["']) ?[,/] ?\1/g;

export interface Mentions {
  /** Of files or folders. One with a pattern or a placeholder is cut back to its folder. */
  paths: string[];
  /** As paths, with no ending. */
  modules: string[];
}

export function mentionsIn(whole: string): Mentions {
  const text = whole.slice(0, MAX_TEXT_CHARS);
  const found = (where: string, pattern: RegExp) =>
    Array.from(where.matchAll(pattern), (match) => match[1] ?? match[2] ?? match[3] ?? "");
  const paths = [
    ...found(text, LINKED).map((link) => percentDecoded(link.replace(/[?#].*/, ""))),
    ...found(text.replace(JOINED, "/"), QUOTED), // as in os.path.join("..", "data", "x.csv")
    ...found(text, QUOTED).flatMap((each) => [each, percentDecoded(each)]),
    ...(text.match(SHELL_LINE) ?? []).flatMap((line) => line.trim().split(/\s+/).slice(1)),
  ]
    .filter((path) => path.length <= MAX_PATH_CHARS && !/^[/-]|:/.test(path))
    .map((path) => path.replace(/[^/]*[*{%].*/, ""));
  const modules = Array.from(text.matchAll(IMPORT)).flatMap(([, from, names = ""]) => {
    const listed = names.split(",").map((name) => name.trim().split(" ")[0] ?? "");
    return from ? [from, ...listed.map((name) => `${from}.${name}`)] : listed;
  });
  const distinct = (all: string[]) => [...new Set(all)].filter(Boolean);
  return {
    paths: distinct(paths),
    modules: distinct(modules.map((name) => name.replace(/^\.+/, "").replaceAll(".", "/"))),
  };
}

/** The cells' sources, or nothing if this is no notebook. */
export function sourcesOf(json: string): string | undefined {
  try {
    const cells: { source?: unknown }[] = JSON.parse(json).cells;
    return cells.map(({ source }) => [source].flat().join("")).join("\n");
  } catch {
    return undefined;
  }
}
