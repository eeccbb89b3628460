// Says what code and settings a run has. In a notebook that is what was executed, and not what has been typed since.

import { isNotebook, isScript } from "../../projects/paths.ts";
import { fileAt, type Project } from "../../projects/project.ts";
import type { Work } from "../../protocol/sandbox.ts";
import { linesOf, sourceOf } from "../../protocol/source.ts";
import type { Source } from "../../run/tracker.ts";
import type { Setting } from "../../stage/runs/list.ts";
import { cellsIn, codeOf, withoutOutputs } from "./code.ts";
import { constantsOf } from "./constants.ts";

const MAX_CONSTANTS = 200;

/** What one Python has executed. */
export class Executed {
  /** By a cell's key or a piece's place, the latest last. `path` is missing for a line at the prompt. */
  private readonly pieces = new Map<string, { path?: string; source: string }>();

  note(work: Work, project: Project): void {
    const put = (key: string, piece: { path?: string; source: string }) => {
      this.pieces.delete(key);
      this.pieces.set(key, piece);
    };
    if (work.kind === "prompt" && !work.quiet) put(`>>> ${work.source}`, work);
    else if (work.kind === "cell") put(work.key ?? `${work.path}:${work.line}`, work);
    else if (work.kind === "entry") {
      const file = fileAt(project, project.entry);
      const sources = isNotebook(project.entry)
        ? cellsIn(file)
            .filter(({ cell_type }) => cell_type === "code")
            .map(sourceOf)
        : [file?.content];
      put("entry", {
        path: project.entry,
        source: sources.filter((each) => typeof each === "string").join("\n"),
      });
    }
  }

  /** `keys` are those of the cells of the notebook that `work` is in, in their order in `project`. */
  describe(work: Work, project: Project, keys: readonly string[] | undefined): Source {
    const cell = work.kind === "cell" ? work : undefined;
    const main = cell?.path ?? project.entry;
    const executedAt = (index: number) => this.pieces.get(keys?.[index] ?? "")?.source;
    const code = codeOf(project, (path) =>
      path === main
        ? (cells) =>
            cells.map((each, index) => {
              const source = each.cell_type === "code" ? executedAt(index) : undefined;
              return withoutOutputs(source === undefined ? each : { ...each, source: linesOf(source) });
            })
        : undefined,
    );

    const constants = new Map<string, string>();
    for (const [key, { path = main, source }] of this.pieces) {
      if (path !== main && !keys?.includes(key)) continue;
      for (const [name, value] of constantsOf(source).values) constants.set(name, value);
    }
    // Cells below the one that logs have no say, or a second run of it would never have the code of the first.
    const place = keys?.indexOf(cell?.key ?? "") ?? -1;
    const above = keys?.slice(0, place + 1).flatMap((_, index) => executedAt(index) ?? []);
    const texts = [main, ...(above ?? []).map((source) => constantsOf(source).rest)];
    for (const { path, content } of code.files.toSorted((a, b) => (a.path < b.path ? -1 : 1))) {
      if (isNotebook(path)) {
        if (!above) texts.push(constantsOf(this.pieces.get("entry")?.source ?? "").rest);
        continue;
      }
      const { values, rest } = isScript(path) ? constantsOf(content) : { values: [], rest: content };
      texts.push(path, rest);
      const module = path.replace(/\.py$/, "").replaceAll("/", ".");
      if (path !== main) for (const [name, value] of values) constants.set(`${module}.${name}`, value);
    }

    // A constant that finds no room counts as code.
    const all = Array.from(constants, ([name, value]): Setting => ({ kind: "constant", name, value }));
    const version = hashOf(JSON.stringify([texts, all.slice(MAX_CONSTANTS)]));
    return {
      code,
      cell: keys ? `${main}:${place}` : "",
      settings: [
        ...argumentsOf(project.args),
        ...all.slice(0, MAX_CONSTANTS),
        { kind: "code", name: "code", value: version },
      ],
    };
  }
}

/** Each option with what follows it, and under "arguments" what comes before the first. */
export function argumentsOf(args: readonly string[]): Setting[] {
  const options = new Map<string, string[]>();
  let name = "arguments";
  for (const word of args) {
    const [, option, value] = /^(--?[a-z][^=\s]{0,99})(?:=(.*))?$/is.exec(word) ?? [];
    name = option ?? name;
    const given = option ? value : word;
    options.set(name, [...(options.get(name) ?? []), ...(given === undefined ? [] : [given])]);
  }
  return Array.from(options, ([name, values]) => ({
    kind: "argument",
    name,
    value: values.join(" ") || "given",
  }));
}

/** Two rounds of FNV-1a. A page on plain http has no SHA-256. */
function hashOf(text: string): string {
  let [one, other] = [0x811c9dc5, text.length];
  for (let at = 0; at < text.length; at++) {
    one = Math.imul(one ^ text.charCodeAt(at), 0x01000193);
    other = Math.imul(other ^ text.charCodeAt(text.length - 1 - at), 0x01000193);
  }
  return `${one >>> 0}-${other >>> 0}`;
}
