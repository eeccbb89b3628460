// How the code of two runs differs, or that of a run and the project's.

import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../lib/errors.ts";
import { joinArguments } from "../../projects/arguments.ts";
import { Lines } from "../../reading/Lines.tsx";
import { Reading } from "../../reading/Reading.tsx";
import type { ChartSet } from "../../stage/charts/model.ts";
import type { Code, KeptRun } from "../../stage/runs/list.ts";
import { Fault } from "../../ui/Fault.tsx";
import { SelectField } from "../../ui/fields.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { isSameFile, withoutAnyOutputs } from "./code.ts";
import type { RunsKeeper } from "./keeper.ts";
import "./compare.css";

/** In place of a run's number. */
const PRESENT_CODE = 0;

interface Props {
  run: KeptRun;
  charts: ChartSet;
  keeper: RunsKeeper;
  close(): void;
}

export function CodeDialog({ run, charts, keeper, close }: Props) {
  const { all } = charts.runs;
  const [[from, to], setPair] = useState(() => {
    const other = [charts.present, ...charts.ticked.reverse(), ...all.toReversed()].find(
      (each) => each && each !== run,
    );
    if (!other) return [run.number, PRESENT_CODE];
    return [Math.min(run.number, other.number), Math.max(run.number, other.number)];
  });
  const [shown, setShown] = useState<[Code, Code] | string>();

  useEffect(() => {
    let isWanted = true;
    const read = (number: number | undefined) => {
      const each = all.find((one) => one.number === number);
      return each && keeper.shelf.codeOf(each);
    };
    Promise.all([read(from), read(to)]).then(
      ([before, after]) => {
        if (!isWanted) return;
        setShown(before ? [before, after ?? keeper.presentCode(before)] : "That run has been deleted.");
      },
      (error) => isWanted && setShown(messageOf(error)),
    );
    return () => {
      isWanted = false;
    };
  }, [from, to]);

  const options = all.toReversed().map(({ number, title }) => [number, title] as const);
  return (
    <Modal title="Compare code" class="compare" onClose={close}>
      <div class="modal-body compare-body compare-code">
        <div class="compare-pair">
          <SelectField
            label="From"
            value={from}
            options={options}
            onChange={(from) => setPair([from, to ?? 0])}
          />
          <SelectField
            label="To"
            value={to}
            options={[[PRESENT_CODE, "The code as it is now"] as const, ...options]}
            onChange={(to) => setPair([from ?? 0, to])}
          />
        </div>
        {typeof shown === "string" ? (
          <Fault text={shown} />
        ) : (
          shown && <Changes before={shown[0]} after={shown[1]} />
        )}
      </div>
    </Modal>
  );
}

function Changes({ before, after }: { before: Code; after: Code }) {
  const commandOf = ({ entry, args }: Code) => joinArguments([entry, ...args]);
  const fileOf = ({ files }: Code, path: string) =>
    withoutAnyOutputs(files.find((each) => each.path === path));
  const changed = [...new Set([...after.files, ...before.files].map(({ path }) => path))]
    .map((path) => ({ path, old: fileOf(before, path), file: fileOf(after, path) }))
    .filter(({ old, file }) => !isSameFile(old, file));
  const hasOtherCommand = commandOf(before) !== commandOf(after);
  return (
    <>
      {changed.length === 0 && !hasOtherCommand && (
        <p class="faint">The code and the arguments are the same.</p>
      )}
      {hasOtherCommand && (
        <div>
          <h3>The entry file and its arguments</h3>
          <div class="reading">
            <Lines before={commandOf(before)} text={commandOf(after)} />
          </div>
        </div>
      )}
      {changed.map(({ path, old, file }) => (
        <div key={path}>
          <h3 class="clipped">{path}</h3>
          <Reading label={`Changes to ${path}`} file={file} files={after.files} since={{ before: old }} />
        </div>
      ))}
    </>
  );
}
