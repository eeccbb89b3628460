// One cell to read.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Output } from "../protocol/cells.ts";
import { sourceOf } from "../protocol/source.ts";
import { isStale } from "../protocol/stale.ts";
import type { Surroundings } from "./addresses.ts";
import { attachmentsOf, countOf, type Json, type NotebookCell, objectOf, outputsOf } from "./format.ts";
import { highlighted } from "./highlight.ts";
import { Markdown } from "./Markdown.tsx";
import { Outputs } from "./Outputs.tsx";
import { focusableIfScrolling } from "./scrolling.ts";
import "./view.css";

export interface CellSurroundings extends Pick<Surroundings, "resolve" | "onOpen"> {
  /** From `macrosOf`. */
  macros: string;
}

interface Props extends CellSurroundings {
  type: string;
  source: string;
  /** A star while it runs, or waits to. */
  count: number | "*" | null;
  outputs: readonly Output[];
  attachments: unknown;
  metadata: Json;
  isStale: boolean;
  custom?: (output: Output) => ComponentChildren;
}

function Code({ source }: { source: string }) {
  const root = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    root.current?.replaceChildren(highlighted(source));
    return focusableIfScrolling(root.current);
  }, [source]);
  return <pre class="nb-code" ref={root} />;
}

export function CellView({
  type,
  source,
  count,
  outputs,
  attachments,
  metadata,
  isStale,
  custom,
  macros,
  ...around
}: Props) {
  if (type === "markdown") {
    return (
      <div class="nb-cell">
        <Markdown source={source} attachments={attachments} macros={macros} {...around} />
      </div>
    );
  }
  const code =
    type === "code" ? (
      <Code source={source} />
    ) : (
      <pre class="nb-code" ref={focusableIfScrolling}>
        {source}
      </pre>
    );
  return (
    <div class="nb-cell">
      {type === "code" && <span class="nb-count">[{count ?? " "}]</span>}
      {objectOf(metadata.jupyter).source_hidden === true ? (
        <details>
          <summary class="nb-note">Show the code</summary>
          {code}
        </details>
      ) : (
        code
      )}
      {outputs.length > 0 && isStale && (
        <p class="nb-note nb-stale">The code was edited after this output was made.</p>
      )}
      {outputs.length > 0 && <Outputs outputs={outputs} custom={custom} {...around} />}
    </div>
  );
}

/** A cell as a file has it. */
export function SavedCell({ cell, ...around }: CellSurroundings & { cell: NotebookCell }) {
  const fields = useMemo(
    () => ({
      type: cell.cell_type,
      source: sourceOf(cell),
      count: countOf(cell),
      outputs: outputsOf(cell),
      attachments: attachmentsOf(cell),
      metadata: objectOf(cell.metadata),
      isStale: isStale(cell),
    }),
    [cell],
  );
  return <CellView {...fields} {...around} />;
}
