// A student's own copy of a lesson, to read as they type. Nothing here changes it.

import { ask } from "../../../api/client.ts";
import { usePolling } from "../../../api/polling.ts";
import { dateOf } from "../../../lib/format.ts";
import { useTask } from "../../../lib/task.ts";
import { projectOf } from "../../../projects/contents.ts";
import { fetchFile, uploadFile } from "../../../projects/large.ts";
import { BORROWED, fileAt, newProject, type Project } from "../../../projects/project.ts";
import type { Snapshot } from "../../../projects/sync/entry.ts";
import { isSameFile } from "../../../projects/sync/merge.ts";
import { RemoteProject } from "../../../projects/sync/remote.ts";
import { isLarge, type ProjectFile } from "../../../protocol/sandbox.ts";
import { Fault } from "../../../ui/Fault.tsx";
import type { Exercise, Link, Member } from "../api.ts";
import { type Classroom, copyId } from "../classroom.ts";
import { withHashes } from "./comparing.ts";
import { ReadingRow } from "./ReadingRow.tsx";
import { WorkFiles } from "./WorkFiles.tsx";

const PAUSE_MS = 2000;

interface Props {
  lesson: Link;
  members: Member[];
  person: string;
  read(person: string | undefined): void;
  classroom: Classroom;
}

interface Reading {
  exercise: Project;
  copy: Snapshot | null;
}

async function readCopy(lesson: Link, person: string, last: Reading | undefined): Promise<Reading> {
  const exercise =
    last?.exercise ??
    projectOf({ ...(await ask<Exercise>("GET", `lessons/${lesson.id}/exercise`)), title: lesson.title });
  const known = last?.copy ?? null;
  const head = await new RemoteProject(copyId(lesson.id, person), { person }).head(known);
  if (head === "changed") return last ?? readCopy(lesson, person, last);
  if (typeof head === "string") return { exercise, copy: null };
  return { exercise: await withHashes(exercise, head.project, known?.project ?? null), copy: head };
}

/** A hash gives nobody else access to a large file, so the teacher's project gets its own. */
async function ownProject({ id: _, ...fields }: Project, name: string): Promise<Project> {
  const project = newProject({ ...fields, name, origin: BORROWED });
  const files: ProjectFile[] = [];
  for (const { path, content } of project.files) {
    const own = isLarge(content) ? await uploadFile(project.id, path, await fetchFile(content)) : content;
    files.push({ path, content: own });
  }
  return { ...project, files };
}

export function CopyView({ lesson, members, person, read, classroom }: Props) {
  const { answer, fault } = usePolling<Reading>(person, (last) => readCopy(lesson, person, last), PAUSE_MS);
  const opening = useTask();
  const place = members.findIndex((each) => each.person === person);
  const name = members[place]?.name ?? "";
  const copy = answer?.copy;

  const open = (chosen: Project) =>
    opening.attempt(async () => {
      const project = await ownProject(chosen, `${name}: ${lesson.title}`);
      classroom.leaveFor((workspace) => workspace.openNew(project));
    });

  return (
    <>
      <ReadingRow
        people={members}
        place={place}
        read={read}
        open={copy && !opening.isBusy ? () => open(copy.project) : undefined}
      />
      <Fault text={opening.fault || fault} />
      {copy === null && <p class="faint">The server has no copy of this lesson from {name} yet.</p>}
      {copy && <p class="faint">Their own copy, saved {dateOf(copy.saved * 1000)}</p>}
      {copy && <WorkFiles {...workOf(copy.project, answer.exercise)} />}
    </>
  );
}

function workOf({ entry, files }: Project, exercise: Project) {
  const changed = files.filter((file) => !isSameFile(file, fileAt(exercise, file.path)));
  return { entry, files, changed: changed.map(({ path }) => path), exercise: exercise.files };
}
