// An .ipynb file as a column of cells. Every edit is written straight back into the file.

import { diffComm } from "node-diff3";
import { useMemo, useRef, useState } from "preact/hooks";
import type { FileViewProps } from "../../editor/EditorPane.tsx";
import { messageOf } from "../../lib/errors.ts";
import { useContent } from "../../projects/files/useContent.ts";
import { sizeOf } from "../../projects/project.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import type { HeldContent } from "../../protocol/sandbox.ts";
import type { Runs } from "../../run/runs.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { CellView, type RowActions } from "./CellView.tsx";
import {
  MAX_CELLS,
  type NotebookCell,
  type NotebookFile,
  newCell,
  readNotebook,
  sourceOf,
  withSource,
  writeNotebook,
} from "./format.ts";
import "./notebook.css";

/** The key stays with a cell through edits and moves, and so does its editor. */
interface Row {
  key: number;
  cell: NotebookCell;
}

type Opened = { content: HeldContent } & ({ notebook: NotebookFile; rows: Row[] } | { problem: string });

let lastKey = 0;
const rowOf = (cell: NotebookCell): Row => ({ key: ++lastKey, cell });

/** When the file changes from outside, a cell keeps its row by its id, or else by its text or its place. */
function rowsOf(cells: readonly NotebookCell[], old: readonly Row[]): Row[] {
  const mark = (cell: NotebookCell) => `${cell.cell_type} ${cell.id ?? sourceOf(cell)}`;
  const [olds, news] = [[...old], [...cells]];
  return diffComm(
    old.map(({ cell }) => mark(cell)),
    cells.map(mark),
  ).flatMap((part) => {
    const rows = olds.splice(0, (part.common ?? part.buffer1).length);
    return news.splice(0, (part.common ?? part.buffer2).length).map((cell, at) => {
      const row = rows[at];
      return row?.cell.cell_type === cell.cell_type && row.cell.id === cell.id
        ? { ...row, cell }
        : rowOf(cell);
    });
  });
}

function open(content: HeldContent, before: Opened | undefined): Opened {
  try {
    const notebook = readNotebook(content);
    return { content, notebook, rows: rowsOf(notebook.cells, before && "rows" in before ? before.rows : []) };
  } catch (error) {
    return { content, problem: messageOf(error) };
  }
}

export interface NotebookProps extends FileViewProps {
  workspace: Workspace;
  runs: Runs;
}

export function Notebook({ file, ...rest }: NotebookProps) {
  const isTooLarge = sizeOf(file) > MAX_FILE_BYTES;
  const { held, fault } = useContent(isTooLarge ? "" : file.content, MAX_FILE_BYTES);
  if (held !== undefined && !isTooLarge) return <Cells {...rest} file={{ path: file.path, content: held }} />;
  return (
    <Empty icon="file" title={file.path}>
      {isTooLarge
        ? `A notebook over ${sizeText(MAX_FILE_BYTES)} is not shown. It can still be run.`
        : (fault ?? "Fetching…")}
    </Empty>
  );
}

function Cells({ file, showAsText, workspace, runs }: NotebookProps & { file: { content: HeldContent } }) {
  const { path } = file;
  const opened = useRef<Opened>(undefined);
  if (opened.current?.content !== file.content) opened.current = open(file.content, opened.current);
  const [focus, setFocus] = useState<{ key: number } | null>(null);
  const [deleted, setDeleted] = useState<{ row: Row; index: number }[]>([]);

  // Made once, and always at work on the newest rows, so that a cell is drawn again only when it changes.
  const actions = useMemo(() => {
    const project = workspace.state.opened.peek();
    const rows = () => (opened.current && "rows" in opened.current ? opened.current.rows : []);
    const indexOf = (key: number) => rows().findIndex((row) => row.key === key);

    function change(changed: Row[]): void {
      const before = opened.current;
      if (!before || !("rows" in before) || workspace.state.opened.value !== project) return;
      const notebook = { ...before.notebook, cells: changed.map(({ cell }) => cell) };
      const content = writeNotebook(notebook);
      opened.current = { content, notebook, rows: changed };
      workspace.edit(path, content);
    }

    function insert(index: number, row: Row): void {
      if (rows().length >= MAX_CELLS) return;
      change(rows().toSpliced(index, 0, row));
      setFocus({ key: row.key });
    }

    function add(index: number, type: "code" | "markdown"): void {
      if (opened.current && "rows" in opened.current)
        insert(index, rowOf(newCell(opened.current.notebook, type)));
    }

    function leave(key: number, by: -1 | 1): boolean {
      const neighbour = rows()[indexOf(key) + by];
      if (neighbour) setFocus({ key: neighbour.key });
      return neighbour !== undefined;
    }

    const forRows: RowActions = {
      leave,
      addBelow: (key, type) => add(indexOf(key) + 1, type),
      edit: (key, source) =>
        change(rows().map((row) => (row.key === key ? { key, cell: withSource(row.cell, source) } : row))),
      run(key, goesOn) {
        const index = indexOf(key);
        const cell = rows()[index]?.cell;
        if (cell?.cell_type === "code") {
          runs.runCell({ path, source: sourceOf(cell), line: 1, cell: index + 1 });
        }
        if (goesOn) leave(key, 1);
      },
      move(key, by) {
        const [index, row] = [indexOf(key), rows()[indexOf(key)]];
        if (!row || !rows()[index + by]) return;
        change(
          rows()
            .toSpliced(index, 1)
            .toSpliced(index + by, 0, row),
        );
        setFocus({ key });
      },
      remove(key) {
        const [index, row] = [indexOf(key), rows()[indexOf(key)]];
        if (!row) return;
        if (!leave(key, 1)) leave(key, -1);
        setDeleted((earlier) => [...earlier, { row, index }]);
        change(rows().toSpliced(index, 1));
      },
      program: () =>
        rows()
          .filter(({ cell }) => cell.cell_type === "code")
          .map(({ cell }) => sourceOf(cell))
          .join("\n"),
    };
    return { forRows, rows, add, insert };
  }, []);

  // A mark stays with its cell when others are added or moved.
  const [failure, work] = [runs.state.failure.value, runs.state.work.value];
  const reveal = workspace.state.reveal.value;
  const keyAt = (file: string | null | undefined, cell: number | null | undefined) =>
    file === path && cell ? actions.rows()[cell - 1]?.key : undefined;
  const failedKey = useMemo(() => keyAt(failure?.file, failure?.cell), [failure]);
  const revealedKey = useMemo(() => keyAt(reveal?.path, reveal?.cell), [reveal]);

  if ("problem" in opened.current) {
    return (
      <div class="notebook-problem">
        <p role="alert">
          {path} cannot be shown as a notebook. {opened.current.problem}
        </p>
        <Button onClick={showAsText}>Edit it as text</Button>
      </div>
    );
  }

  const { rows } = opened.current;
  const turnOf = (number: number) =>
    work.findIndex((each) => each.kind === "cell" && each.path === path && each.cell === number);
  function restore(): void {
    const last = deleted.at(-1);
    if (last) actions.insert(last.index, last.row);
    setDeleted(deleted.slice(0, -1));
  }

  return (
    <div class="notebook">
      {rows.map(({ key, cell }, index) => (
        <CellView
          key={key}
          id={key}
          cell={cell}
          number={index + 1}
          turn={turnOf(index + 1)}
          failure={key === failedKey ? failure : null}
          reveal={key === revealedKey ? reveal : null}
          focus={focus?.key === key ? focus : null}
          actions={actions.forRows}
        />
      ))}
      <div class="notebook-end">
        <Button class="small" onClick={() => actions.add(rows.length, "code")}>
          Add code
        </Button>
        <Button class="small" onClick={() => actions.add(rows.length, "markdown")}>
          Add text
        </Button>
      </div>
      {deleted.length > 0 && (
        <Button class="small notebook-undo" onClick={restore}>
          Bring back the deleted cell
        </Button>
      )}
    </div>
  );
}
