// How far a student's notebooks have been run. Their files tell, since a notebook's run outlasts a visit.

import {
  countOf,
  type NotebookCell,
  objectOf,
  outputsOf,
  readNotebook,
  tagsOf,
} from "../../notebook/format.ts";
import { isTooLargeToSend } from "../../projects/contents.ts";
import { held } from "../../projects/large.ts";
import { isNotebook } from "../../projects/paths.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import { sourceOf } from "../../protocol/source.ts";
import { isStale } from "../../protocol/stale.ts";
import type { Results } from "./api.ts";

/** A notebook that was never run does not count beside one that was. One that was run in part has "stopped". */
export async function runOfNotebooks(
  files: readonly ProjectFile[],
): Promise<Pick<Results, "run" | "edited">> {
  const notebooks = files.filter((file) => isNotebook(file.path) && !isTooLargeToSend(file));
  const cells = (await Promise.all(notebooks.map(codeCellsOf))).filter((all) => all.some(hasRun)).flat();
  const errors = cells
    .filter((cell) => !tagsOf(objectOf(cell.metadata)).includes("raises-exception"))
    .flatMap(outputsOf)
    .flatMap((output) => (output.output_type === "error" ? output.ename : []));
  const edited = cells.some(isStale);
  if (cells.length === 0) return { run: "none", edited };
  if (errors.some((name) => name !== "KeyboardInterrupt")) return { run: "failed", edited };
  return { run: errors.length === 0 && cells.every(hasRun) ? "finished" : "stopped", edited };
}

function hasRun(cell: NotebookCell): boolean {
  return countOf(cell) !== null;
}

/** None, if the file is broken. */
async function codeCellsOf({ content }: ProjectFile): Promise<NotebookCell[]> {
  const whole = await held(content);
  try {
    return readNotebook(whole).notebook.cells.filter(
      (cell) => cell.cell_type === "code" && sourceOf(cell).trim(),
    );
  } catch {
    return [];
  }
}
