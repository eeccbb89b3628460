// A notebook to read: in an embed, a hand-in or an earlier version. It needs no Python and no editor.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { resolver } from "./addresses.ts";
import { SavedCell } from "./CellView.tsx";
import { useCells } from "./useCells.ts";

const PARTS_A_TURN = 25;

/** The first parts appear at once, and the rest follow while the page stays responsive. */
export function Gradually({ parts }: { parts: readonly ComponentChildren[] }) {
  const [goesOn, setGoesOn] = useState(false);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setGoesOn(true));
    return () => clearTimeout(timer);
  }, []);
  return (
    <>
      {parts.slice(0, PARTS_A_TURN)}
      {goesOn && parts.length > PARTS_A_TURN && <Gradually parts={parts.slice(PARTS_A_TURN)} />}
    </>
  );
}

export function Waiting({ fault }: { fault: string | undefined }) {
  return (
    <p class="nb-note" role={fault ? "alert" : "status"}>
      {fault ?? "Opening the notebook…"}
    </p>
  );
}

/** `files` are the project's, for its pictures. */
export function NotebookView({ file, files }: { file: ProjectFile; files: readonly ProjectFile[] }) {
  const { cells, macros, fault } = useCells(file);
  const resolve = resolver(() => files, file.path);
  return (
    <article class="nb-view" aria-label={file.path} data-testid="notebook-view">
      {cells ? (
        <Gradually parts={cells.map((cell) => <SavedCell cell={cell} macros={macros} resolve={resolve} />)} />
      ) : (
        <Waiting fault={fault} />
      )}
    </article>
  );
}
