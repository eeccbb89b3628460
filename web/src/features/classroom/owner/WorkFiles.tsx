// A student's files, one at a time: whole, or as they differ from the exercise.

import { useState } from "preact/hooks";
import { isNotebook, isScript } from "../../../projects/paths.ts";
import type { ProjectFile } from "../../../protocol/sandbox.ts";
import { Reading } from "../../../reading/Reading.tsx";
import { Select } from "../../../ui/Select.tsx";

const VIEWS = [
  ["whole", "The whole file"],
  ["changes", "What differs from the exercise"],
] as const;

interface Props {
  files: readonly ProjectFile[];
  entry: string;
  changed: readonly string[];
  /** The exercise's files, once they are here. */
  exercise: readonly ProjectFile[] | undefined;
  onCompare?(): void;
}

export function WorkFiles({ files, entry, changed, exercise, onCompare }: Props) {
  const [path, setPath] = useState(changed.includes(entry) ? entry : (changed.find(isScript) ?? entry));
  const [view, setView] = useState<(typeof VIEWS)[number][0]>("whole");
  const among = (all: readonly ProjectFile[]) => all.find((file) => file.path === path);
  const options = files.map(
    ({ path }) => [path, `${path} (${changed.includes(path) ? "changed" : "as it was set"})`] as const,
  );
  function choose(chosen: typeof view): void {
    setView(chosen);
    if (chosen === "changes") onCompare?.();
  }
  return (
    <div class="stack class-files" data-notebook={isNotebook(path)}>
      <div class="class-row">
        <Select aria-label="File" value={path} options={options} onChange={setPath} />
        <Select aria-label="Show" value={view} options={VIEWS} onChange={choose} />
      </div>
      <Reading
        label="Code"
        file={among(files)}
        files={files}
        since={view === "changes" && exercise ? { before: among(exercise) } : undefined}
      />
    </div>
  );
}
