// A file that is only read, as in the history or a student's work: all of it, or how it differs from another version.

import { isNotebook } from "../projects/paths.ts";
import { sizeOf } from "../projects/project.ts";
import { sizeText } from "../protocol/limits.ts";
import { lazy } from "../ui/lazy.tsx";
import { Lines } from "./Lines.tsx";
import type { ReadingProps } from "./NotebookReading.tsx";

const NotebookReading = lazy<ReadingProps>(
  async () => (await import("./NotebookReading.tsx")).NotebookReading,
  () => <p role="alert">The server cannot be reached, so the notebook cannot be shown.</p>,
);

function Contents({ file, files, since }: ReadingProps) {
  const either = file ?? since?.before;
  if (!either) return <p class="faint">This version does not have the file.</p>;
  if (isNotebook(either.path))
    return <NotebookReading key={either.path} file={file} files={files} since={since} />;
  const [before, text] = [since && (since.before?.content ?? ""), file?.content ?? ""];
  if (typeof before === "object" || typeof text === "object") {
    return <p class="faint">This is not text. It has {sizeText(sizeOf(either))}.</p>;
  }
  return <Lines before={before} text={text} />;
}

export function Reading({ label, ...props }: ReadingProps & { label: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="reading" aria-label={label} tabIndex={0}>
      <Contents {...props} />
    </section>
  );
}
