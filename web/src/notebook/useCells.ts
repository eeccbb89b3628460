import { useLayoutEffect, useState } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";
import { held } from "../projects/large.ts";
import { sizeOf } from "../projects/project.ts";
import { MAX_FILE_BYTES, sizeText } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { sourceOf } from "../protocol/source.ts";
import { type NotebookCell, readNotebook } from "./format.ts";
import { macrosOf } from "./formulas.ts";

export interface Read {
  cells?: readonly NotebookCell[];
  macros: string;
  fault?: string;
}

export async function cellsOf(file: ProjectFile | undefined): Promise<readonly NotebookCell[]> {
  if (!file) return [];
  if (sizeOf(file) > MAX_FILE_BYTES) throw new Error(`It is larger than ${sizeText(MAX_FILE_BYTES)}.`);
  return readNotebook(await held(file.content)).notebook.cells;
}

/** Cells that have not changed stay the same objects, and so are not drawn again. */
function following(earlier: Read, fresh: readonly NotebookCell[]): Read {
  const cells = fresh.map((cell, index) => {
    const before = earlier.cells?.[index];
    return before && JSON.stringify(before) === JSON.stringify(cell) ? before : cell;
  });
  return { cells, macros: macrosOf(cells.filter((cell) => cell.cell_type === "markdown").map(sourceOf)) };
}

/** A notebook's cells, none for no file. One version stays until the next has been fetched. */
export function useCells(file: ProjectFile | undefined): Read {
  const [read, setRead] = useState<Read>({ macros: "" });
  useLayoutEffect(() => {
    let isWanted = true;
    cellsOf(file).then(
      (cells) => isWanted && setRead((earlier) => following(earlier, cells)),
      (error) =>
        isWanted && setRead({ macros: "", fault: `${file?.path} cannot be shown. ${messageOf(error)}` }),
    );
    return () => (isWanted = false);
  }, [file?.content]);
  return read;
}
