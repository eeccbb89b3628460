// The part of a project that is kept with a run: its scripts, notebooks and small configuration files.

import { type NotebookCell, readNotebook } from "../../notebook/format.ts";
import { withFiles } from "../../projects/edits.ts";
import { isNotebook, isScript } from "../../projects/paths.ts";
import { fileAt, type Project } from "../../projects/project.ts";
import { isLarge, type ProjectFile } from "../../protocol/sandbox.ts";
import { sourceOf } from "../../protocol/source.ts";
import type { Code } from "../../stage/runs/list.ts";

/** Those in deeper folders are mostly what loggers write. */
const CONFIGURATION = /^([^/]+\/)?([^/]+\.(ya?ml|toml|cfg|ini)|requirements\.txt)$/i;

type CodeFile = Code["files"][number];
type CellChange = (cells: readonly NotebookCell[]) => readonly NotebookCell[];

/** Of the notebooks, it has those that `changeOf` gives a change for, with that change. */
export function codeOf(
  { entry, args, files }: Project,
  changeOf: (path: string) => CellChange | undefined,
): Code {
  const kept = files.flatMap((file): CodeFile[] => {
    const { path, content } = file;
    const change = isNotebook(path) && changeOf(path);
    const text = change ? withCells(file, change) : (isScript(path) || CONFIGURATION.test(path)) && content;
    return typeof text === "string" ? [{ path, content: text }] : [];
  });
  return { entry, args, files: kept };
}

export function withoutOutputs(cell: NotebookCell): NotebookCell {
  return cell.cell_type === "code" ? { ...cell, execution_count: null, outputs: [] } : cell;
}

/** None, if the file cannot be read as a notebook. */
export function cellsIn(file: ProjectFile | undefined): readonly NotebookCell[] {
  return read(file)?.notebook.cells ?? [];
}

/** Files that are newer than the run stay, and so do the outputs of the cells that are unchanged. */
export function withCode(project: Project, { entry, args, files }: Code): Project {
  const restored = files.flatMap((file) => {
    const present = fileAt(project, file.path);
    if (!isNotebook(file.path)) return present?.content === file.content ? [] : [file];
    const unused = [...cellsIn(present)];
    const withOutputs = (cell: NotebookCell) => {
      const at = unused.findIndex((each) => isSameCell(each, cell));
      return (at < 0 ? undefined : unused.splice(at, 1)[0]) ?? cell;
    };
    return [{ ...file, content: withCells(file, (cells) => cells.map(withOutputs)) ?? file.content }];
  });
  const changed = withFiles(project, restored);
  return { ...changed, args, entry: fileAt(changed, entry) ? entry : project.entry };
}

/** Whether the project has what `code` has at these paths, but for outputs, and runs it in the same way. */
export function isSameCode(project: Project, code: Code, paths: readonly string[]): boolean {
  const command = ({ entry, args }: Project | Code) => JSON.stringify([entry, args]);
  const keptAt = (path: string) => code.files.find((each) => each.path === path);
  return (
    command(project) === command(code) &&
    paths.every((path) => isSameFile(fileAt(project, path), keptAt(path)))
  );
}

/** Notebooks count as the same if their cells' texts are. */
export function isSameFile(one: ProjectFile | undefined, other: ProjectFile | undefined): boolean {
  if (!one || !other || !isNotebook(one.path)) return one?.content === other?.content;
  const [these, those] = [cellsIn(one), cellsIn(other)];
  return these.length === those.length && these.every((cell, at) => isSameCell(cell, those[at]));
}

export function withoutAnyOutputs(file: CodeFile | undefined): CodeFile | undefined {
  const content = file && isNotebook(file.path) && withCells(file, (cells) => cells.map(withoutOutputs));
  return file && content ? { ...file, content } : file;
}

function isSameCell(one: NotebookCell, other: NotebookCell | undefined): boolean {
  return one.cell_type === other?.cell_type && sourceOf(one) === sourceOf(other);
}

function withCells(file: ProjectFile, change: CellChange): string | undefined {
  const opened = read(file);
  return opened?.write({ ...opened.notebook, cells: change(opened.notebook.cells) });
}

function read(file: ProjectFile | undefined) {
  try {
    return file && !isLarge(file.content) ? readNotebook(file.content) : undefined;
  } catch {
    return undefined;
  }
}
