// A notebook to read: in a share, an embed, a hand-in or an earlier version. It needs no Python and no editor.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";
import { held } from "../projects/large.ts";
import { sizeOf } from "../projects/project.ts";
import { MAX_FILE_BYTES, sizeText } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { isStale } from "../protocol/stale.ts";
import type { Surroundings } from "./addresses.ts";
import {
  attachmentsOf,
  countOf,
  type NotebookCell,
  objectOf,
  outputsOf,
  readNotebook,
  sourceOf,
} from "./format.ts";
import { macrosOf } from "./formulas.ts";
import { highlighted } from "./highlight.ts";
import { Markdown } from "./Markdown.tsx";
import { Outputs } from "./Outputs.tsx";
import "./view.css";

const CELLS_A_TURN = 25;

type Around = Pick<Surroundings, "resolve" | "onOpen" | "isFromRun">;

export async function cellsOf(file: ProjectFile): Promise<readonly NotebookCell[]> {
  if (sizeOf(file) > MAX_FILE_BYTES) throw new Error(`It is larger than ${sizeText(MAX_FILE_BYTES)}.`);
  return readNotebook(await held(file.content)).notebook.cells;
}

export function macrosIn(cells: readonly NotebookCell[]): string {
  return macrosOf(cells.filter((cell) => cell.cell_type === "markdown").map(sourceOf));
}

function Code({ source }: { source: string }) {
  const root = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => root.current?.replaceChildren(highlighted(source)), [source]);
  return <pre class="nb-code" ref={root} />;
}

export function CellView({ cell, macros, ...around }: Around & { cell: NotebookCell; macros: string }) {
  const [outputs, attachments] = useMemo(() => [outputsOf(cell), attachmentsOf(cell)] as const, [cell]);
  const source = sourceOf(cell);
  if (cell.cell_type === "markdown") {
    return (
      <div class="nb-cell">
        <Markdown source={source} attachments={attachments} macros={macros} {...around} />
      </div>
    );
  }
  const isCode = cell.cell_type === "code";
  const code = isCode ? <Code source={source} /> : <pre class="nb-code">{source}</pre>;
  return (
    <div class="nb-cell">
      {isCode && <span class="nb-count">[{countOf(cell) ?? " "}]</span>}
      {objectOf(objectOf(cell.metadata).jupyter).source_hidden === true ? (
        <details>
          <summary class="nb-note">Show the code</summary>
          {code}
        </details>
      ) : (
        code
      )}
      {outputs.length > 0 && isStale(cell) && (
        <p class="nb-note nb-stale">The code was edited after this output was made.</p>
      )}
      {outputs.length > 0 && <Outputs outputs={outputs} resolve={around.resolve} onOpen={around.onOpen} />}
    </div>
  );
}

/** The first cells appear at once, and the rest follow while the page stays responsive. */
function Cells({
  cells,
  from,
  ...rest
}: Around & { cells: readonly NotebookCell[]; from: number; macros: string }) {
  const [goesOn, setGoesOn] = useState(false);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setGoesOn(true));
    return () => clearTimeout(timer);
  }, []);
  const next = from + CELLS_A_TURN;
  return (
    <>
      {cells.slice(from, next).map((cell) => (
        <CellView cell={cell} {...rest} />
      ))}
      {goesOn && next < cells.length && <Cells cells={cells} from={next} {...rest} />}
    </>
  );
}

export function NotebookView({ file, ...around }: Around & { file: ProjectFile }) {
  const [read, setRead] = useState<{ cells: readonly NotebookCell[]; macros: string } | { fault: string }>();
  useLayoutEffect(() => {
    let isWanted = true;
    setRead(undefined);
    cellsOf(file).then(
      (cells) => isWanted && setRead({ cells, macros: macrosIn(cells) }),
      (error) => isWanted && setRead({ fault: messageOf(error) }),
    );
    return () => (isWanted = false);
  }, [file]);
  return (
    <article class="nb-view" aria-label={file.path} data-testid="notebook-view">
      {!read && <p class="nb-note">Opening the notebook…</p>}
      {read && "fault" in read && (
        <p class="nb-note" role="alert">
          {file.path} cannot be shown. {read.fault}
        </p>
      )}
      {read && "cells" in read && <Cells {...read} from={0} {...around} />}
    </article>
  );
}
