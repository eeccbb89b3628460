// What lies under a code cell: its outputs, a mark if they are out of date, and the line for `input()`.

import { useComputed } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { usePaced } from "../../lib/paced.ts";
import { Outputs } from "../../notebook/Outputs.tsx";
import { InputLine } from "../../run/Prompt.tsx";
import { Icon } from "../../ui/Icon.tsx";
import type { CellProps } from "./editing/editor.ts";
import { isFolded } from "./editing/looks.ts";
import { FoldButton } from "./FoldButton.tsx";
import { liveView } from "./live/CellStageView.tsx";
import { useMatchMarks } from "./text/matches.ts";

export function CellOutputs({ editor, cell, number, isActive }: CellProps & { isActive: boolean }) {
  const { runs } = editor.needs;
  const hasOutputs = useComputed(() => cell.outputs.value.length > 0).value;
  const isAsking = useComputed(() => cell.state.value === "running" && runs.state.prompting.value).value;
  const isBusy = cell.state.value !== "idle";
  const isClosed = hasOutputs && !isAsking && isFolded(cell, "output");
  const root = useRef<HTMLDivElement>(null);

  // Outputs go when the cell runs again. Their room stays until it ends, so that nothing below jumps up and back.
  useLayoutEffect(() => {
    const element = root.current;
    if (!isBusy || !element) return;
    element.style.minHeight = `${hasOutputs ? element.offsetHeight : 0}px`;
    return () => void element.style.removeProperty("min-height");
  }, [isBusy, isClosed]);

  function answer(line: string): void {
    runs.sendLine(line);
    editor.goTo(editor.active.peek(), { focus: "cell", show: "nothing" });
  }

  return (
    <>
      {hasOutputs && (
        <FoldButton
          {...{ editor, cell, isClosed, isActive }}
          part="output"
          label={`${isClosed ? "Show" : "Hide"} the output of cell ${number}`}
        />
      )}
      <div class="cell-outputs" ref={root} data-scrolls={isFolded(cell, "height")}>
        {cell.isStale.value && !isClosed && (
          <p class="cell-stale" data-testid="stale">
            The cell was edited since this output was made
          </p>
        )}
        {isClosed && (
          <button type="button" class="cell-folded" onClick={() => editor.fold([cell], "output", false)}>
            <Icon name="more" />
            The output is hidden
          </button>
        )}
        {hasOutputs && !isClosed && <Shown editor={editor} cell={cell} />}
        {isAsking && <InputLine onLine={answer} />}
        <div class="cell-end" />
      </div>
    </>
  );
}

function Shown({ editor: { links, search, needs }, cell }: Omit<CellProps, "number">) {
  const root = useRef<HTMLDivElement>(null);
  const outputs = usePaced(cell.outputs, cell.state, needs.runs.state.prompting);
  const pattern = useComputed(() => (search.query.value.inOutputs ? search.pattern.value : null));
  const nth = useComputed(() => {
    const match = search.current.value;
    return match?.cell === cell && match.part === "output" ? match.nth : undefined;
  });
  useMatchMarks(root, pattern.value, nth.value, outputs);
  const { resolve, onOpen, onPlace } = links;
  return (
    <div class="cell-shown" ref={root}>
      <Outputs
        outputs={outputs}
        {...{ resolve, onOpen, onPlace }}
        custom={(output) => liveView(needs, cell, output)}
      />
    </div>
  );
}
