import type { KeptRun } from "../../stage/runs/list.ts";
import { Check } from "../../ui/fields.tsx";
import { sharedSettings } from "./runs.ts";

interface Props {
  runs: readonly KeptRun[];
  checked: boolean;
  onChange(checked: boolean): void;
}

export function TickedRuns({ runs, ...check }: Props) {
  const names = sharedSettings(runs).flatMap(({ kind, name }) => (kind === "code" ? [] : name));
  return (
    <Check label="The ticked runs" {...check}>
      The charts and the table of {runs.map(({ title }) => title).join(", ")}
      {names.length > 0 && `, with their values of ${names.join(", ")}`}. Their code stays here.
    </Check>
  );
}
