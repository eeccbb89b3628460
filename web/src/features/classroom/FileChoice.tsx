import { counted } from "../../lib/format.ts";
import { contentsOf, isTooLargeToSend, withNotebooksAsText } from "../../projects/contents.ts";
import { TooLargeToSend } from "../../projects/files/TooLargeToSend.tsx";
import { type Project, sizeOf, totalSize } from "../../projects/project.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import { Check } from "../../ui/fields.tsx";
import type { Exercise } from "./api.ts";

interface Props {
  project: Project;
  leftOut: readonly string[];
  setLeftOut(paths: string[]): void;
}

/** Which of a project's files are sent. */
export function FileChoice({ project, leftOut, setLeftOut }: Props) {
  const sent = sentOf(project, leftOut);
  return (
    <>
      <details class="file-choice">
        <summary>
          {counted(sent.length, "file")} from “{project.name}”, {sizeText(totalSize(sent))}
        </summary>
        {sentOf(project, []).map((file) => (
          <Check
            key={file.path}
            label={`${file.path} (${sizeText(sizeOf(file))})`}
            checked={!leftOut.includes(file.path)}
            onChange={(isSent) =>
              setLeftOut(isSent ? leftOut.filter((path) => path !== file.path) : [...leftOut, file.path])
            }
          />
        ))}
      </details>
      <TooLargeToSend project={project} />
    </>
  );
}

function sentOf({ files }: Project, leftOut: readonly string[]): ProjectFile[] {
  return files.filter((file) => !leftOut.includes(file.path) && !isTooLargeToSend(file));
}

/** Throws if the chosen files cannot run. */
export async function chosenFiles(project: Project, leftOut: readonly string[]): Promise<Exercise> {
  if (leftOut.includes(project.entry))
    throw new Error(`${project.entry} is the file that runs, and cannot be left out.`);
  const chosen = await withNotebooksAsText({ ...project, files: sentOf(project, leftOut) });
  const { title: _, ...exercise } = await contentsOf(chosen);
  return exercise;
}
