import { useMemo } from "preact/hooks";
import { counted } from "../lib/format.ts";
import { type Resolve, resolver } from "../notebook/addresses.ts";
import { type NotebookCell, outputsOf } from "../notebook/format.ts";
import { Gradually, NotebookView, Waiting } from "../notebook/NotebookView.tsx";
import { Outputs } from "../notebook/Outputs.tsx";
import { useCells } from "../notebook/useCells.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { sourceOf } from "../protocol/source.ts";
import { type CellChange, changesOf } from "./cells.ts";
import { Lines } from "./Lines.tsx";

export interface ReadingProps {
  file: ProjectFile | undefined;
  /** The others of its project, for a notebook's pictures. */
  files: readonly ProjectFile[];
  /** With this, only what differs is shown. `before` is missing if the file is new. */
  since?: { before: ProjectFile | undefined } | undefined;
}

function OutputsOf({ cell, resolve }: { cell: NotebookCell; resolve: Resolve }) {
  return <Outputs outputs={useMemo(() => outputsOf(cell), [cell])} resolve={resolve} />;
}

function Change({ change, resolve }: { change: CellChange; resolve: Resolve }) {
  if (change.kind === "skipped") return <small>{counted(change.count, "unchanged cell")}</small>;
  const { kind, number, cell } = change;
  const [source, hasOutputs] = [sourceOf(cell), kind !== "removed" && outputsOf(cell).length > 0];
  const what = kind !== "outputs" ? kind : hasOutputs ? "new outputs" : "outputs cleared";
  const before = "before" in change ? sourceOf(change.before) : kind === "removed" ? source : "";
  return (
    <div class="reading-change">
      <h4>
        Cell {number}
        {cell.cell_type === "markdown" && " (Markdown)"}: {what}
      </h4>
      {kind === "outputs" ? (
        <Lines text={source} />
      ) : (
        <Lines before={before} text={kind === "removed" ? "" : source} />
      )}
      {hasOutputs && <OutputsOf cell={cell} resolve={resolve} />}
    </div>
  );
}

function Changes({ file, files, since }: ReadingProps) {
  const [earlier, later] = [useCells(since?.before), useCells(file)];
  const changes = useMemo(
    () => earlier.cells && later.cells && changesOf(earlier.cells, later.cells),
    [earlier.cells, later.cells],
  );
  if (!changes)
    return <Waiting fault={later.fault ?? (earlier.fault && `The other version of ${earlier.fault}`)} />;
  const resolve = resolver(() => files, file?.path ?? "");
  if (changes.every(({ kind }) => kind === "skipped")) return <p class="faint">No cell or output differs.</p>;
  return <Gradually parts={changes.map((change) => <Change change={change} resolve={resolve} />)} />;
}

export function NotebookReading({ file, files, since }: ReadingProps) {
  return since || !file ? (
    <Changes file={file} files={files} since={since} />
  ) : (
    <NotebookView file={file} files={files} />
  );
}
