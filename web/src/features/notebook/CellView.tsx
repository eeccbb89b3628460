// One cell of a notebook: its number, its editor, its buttons, and the output that was saved with it.

import { useMemo } from "preact/hooks";
import type { Failure } from "../../protocol/sandbox.ts";
import type { IconName } from "../../ui/Icon.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { CellEditor } from "./CellEditor.tsx";
import { type NotebookCell, savedOutputs, sourceOf } from "./format.ts";

const MAX_OUTPUTS = 20;
const MAX_OUTPUT_CHARS = 10_000;

export interface RowActions {
  edit(id: number, source: string): void;
  run(id: number, goesOn: boolean): void;
  leave(id: number, by: -1 | 1): boolean;
  move(id: number, by: -1 | 1): void;
  addBelow(id: number, type: "code" | "markdown"): void;
  remove(id: number): void;
  program(): string;
}

interface Props {
  id: number;
  cell: NotebookCell;
  number: number;
  /** How much work is ahead of it, or -1 if it has not been asked to run. */
  turn: number;
  failure: Failure | null;
  reveal: { line: number } | null;
  focus: object | null;
  actions: RowActions;
}

export function CellView(props: Props) {
  return useMemo(() => <Row {...props} />, Object.values(props));
}

function Row({ id, cell, number, turn, failure, reveal, focus, actions }: Props) {
  const isCode = cell.cell_type === "code";
  const tool = (name: string, icon: IconName, act: () => void, kind = "") => (
    <IconButton icon={icon} label={name} class={kind} onClick={act} />
  );
  return (
    <div class="cell" data-testid="cell" data-code={isCode} data-turn={Math.min(turn, 1)}>
      <div class="cell-side">
        {isCode && tool(`Run cell ${number}`, "play", () => actions.run(id, false), "cell-run")}
        {isCode && <span>{number}</span>}
      </div>
      <CellEditor
        source={sourceOf(cell)}
        isCode={isCode}
        label={`Cell ${number}, ${isCode ? "code" : "text"}`}
        failure={failure}
        reveal={reveal}
        focus={focus}
        actions={{
          edit: (source) => actions.edit(id, source),
          run: (goesOn) => actions.run(id, goesOn),
          leave: (by) => actions.leave(id, by),
          program: actions.program,
        }}
      />
      <div class="cell-tools">
        {tool(`Add code below cell ${number}`, "plus", () => actions.addBelow(id, "code"))}
        {tool(`Add text below cell ${number}`, "pencil", () => actions.addBelow(id, "markdown"))}
        {tool(`Move cell ${number} up`, "chevron", () => actions.move(id, -1), "upward")}
        {tool(`Move cell ${number} down`, "chevron", () => actions.move(id, 1))}
        {tool(`Delete cell ${number}`, "trash", () => actions.remove(id))}
      </div>
      <SavedOutputs cell={cell} number={number} />
    </div>
  );
}

function SavedOutputs({ cell, number }: Pick<Props, "cell" | "number">) {
  const outputs = useMemo(() => savedOutputs(cell).slice(0, MAX_OUTPUTS), [cell.outputs]);
  if (outputs.length === 0) return null;
  return (
    <details class="cell-outputs">
      <summary>Output saved in the file</summary>
      {outputs.map((output, index) =>
        "png" in output ? (
          <img
            key={index}
            src={`data:image/png;base64,${output.png}`}
            alt={`Saved output of cell ${number}`}
          />
        ) : (
          <pre key={index}>{output.text.slice(0, MAX_OUTPUT_CHARS)}</pre>
        ),
      )}
    </details>
  );
}
