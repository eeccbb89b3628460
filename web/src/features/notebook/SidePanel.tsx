// Beside the cells: the notebook's outline, or Python's variables.

import { useComputed } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Heading } from "../../notebook/syntax.ts";
import type { Variable } from "../../protocol/cells.ts";
import type { Runs } from "../../run/runs.ts";
import { IconButton } from "../../ui/IconButton.tsx";
import type { NotebookEditor } from "./editing/editor.ts";
import { headingsIn } from "./editing/sections.ts";
import type { CellModel } from "./model/cell.ts";
import type { NotebookDocument } from "./model/document.ts";

/** A frame loop changes variables with no cell running. */
const REFRESH_MS = 2000;

export function SidePanel({ editor }: { editor: NotebookEditor }) {
  const name = editor.panel.value;
  if (!name) return null;
  const title = name === "outline" ? "Outline" : "Variables";
  return (
    <aside class="notebook-panel" aria-label={title}>
      <header>
        <h2 class="spacer">{title}</h2>
        <IconButton icon="close" label="Close the panel" onClick={() => (editor.panel.value = null)} />
      </header>
      {name === "outline" ? (
        <Outline editor={editor} />
      ) : (
        <Variables runs={editor.needs.runs} document={editor.document} />
      )}
    </aside>
  );
}

interface Entry extends Heading {
  cell: CellModel;
  /** A cell under it is running. */
  isRunning: boolean;
}

function Outline({ editor }: { editor: NotebookEditor }) {
  const list = useRef<HTMLOListElement>(null);
  const entries = useComputed(() => {
    const all: Entry[] = [];
    for (const cell of editor.document.cells.value) {
      all.push(...headingsIn(cell).map((heading) => ({ ...heading, cell, isRunning: false })));
      const last = all.at(-1);
      if (last && cell.state.value === "running") last.isRunning = true;
    }
    return all;
  });
  const here = useComputed(() => {
    const [cells, top] = [editor.document.cells.value, editor.top.value];
    const passed = new Set(cells.slice(0, top ? cells.indexOf(top) : 0));
    const own = entries.value.find(({ cell }) => cell === top);
    return own ?? entries.value.findLast(({ cell }) => passed.has(cell));
  }).value;
  useLayoutEffect(() => {
    list.current?.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [here?.cell]);

  function go({ cell, anchor }: Entry): void {
    editor.goTo(cell, { focus: "cell", show: "top", anchor });
    const panel = list.current?.parentElement;
    if (panel && getComputedStyle(panel).position === "absolute") editor.panel.value = null;
  }

  if (entries.value.length === 0) return <p class="faint">The headings of Markdown cells are listed here.</p>;
  const highest = Math.min(...new Set(entries.value.map(({ level }) => level)));
  return (
    <ol class="notebook-outline" ref={list}>
      {entries.value.map((entry, index) => (
        <li key={index}>
          <button
            type="button"
            style={{ "--depth": String(entry.level - highest) }}
            aria-current={entry === here}
            onClick={() => go(entry)}
          >
            {entry.text}
            {entry.isRunning && <span class="notebook-running" role="img" aria-label="running" />}
          </button>
        </li>
      ))}
    </ol>
  );
}

function Variables({ runs, document }: { runs: Runs; document: NotebookDocument }) {
  const [variables, setVariables] = useState<Variable[] | null>(null);
  const { alive, work, hasFrames } = runs.state;

  // While Python is busy it gives no answer, and the last one stays.
  useLayoutEffect(() => {
    if (!alive.value) return setVariables(null);
    let isWanted = true;
    const ask = () =>
      runs.variables(document.ref).then((answer) => isWanted && answer && setVariables(answer));
    const timer = hasFrames.value ? setInterval(ask, REFRESH_MS) : undefined;
    void ask();
    return () => {
      isWanted = false;
      clearInterval(timer);
    };
  }, [alive.value, work.value, hasFrames.value, document]);

  if (!variables?.length) {
    const isBusy = !variables && work.value.length > 0;
    return (
      <p class="faint">
        {isBusy ? "They are listed when the run ends." : "Run a cell, and its variables are listed here."}
      </p>
    );
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <ul class="notebook-variables" aria-label="Python's variables" tabIndex={0}>
      {variables.map(({ name, type, shape, dtype, device, value }) => (
        <li key={name}>
          <b>{name}</b> <span class="faint">{type}</span>
          {(shape || dtype || device) && (
            <p>
              {shape && (
                <code>
                  ({shape.join(", ")}
                  {shape.length === 1 && ","})
                </code>
              )}{" "}
              {dtype && <code>{dtype}</code>} {device && <span class="notebook-device">{device}</span>}
            </p>
          )}
          {value && (
            <code class="clipped" title={value}>
              {value}
            </code>
          )}
        </li>
      ))}
    </ul>
  );
}
