// What the student last handed in, so that work which is older does not take its place unnoticed.

import { useEffect, useState } from "preact/hooks";
import { ask, type MyLesson } from "../../api/client.ts";
import { dateOf } from "../../lib/format.ts";
import { readStored, writeStored } from "../../lib/storage.ts";
import { contentsOf, isTooLargeToSend, projectOf, withNotebooksAsText } from "../../projects/contents.ts";
import type { Project } from "../../projects/project.ts";
import { Button } from "../../ui/Button.tsx";
import type { Work } from "./api.ts";
import type { Classroom } from "./classroom.ts";

const LISTED_FILES = 3;

export function noteHandedInHere(lesson: string, number: number): void {
  writeStored("localStorage", `handed-in.${lesson}`, number);
}

interface Props {
  lesson: MyLesson;
  project: Project;
  classroom: Classroom;
}

export function LastHandIn({ lesson: { id, title, hand_in: last }, project, classroom }: Props) {
  const [other, setOther] = useState<{ work: Work; paths: string[] }>();
  useEffect(() => {
    if (!last || readStored("localStorage", `handed-in.${id}`) === last.number) return;
    const compare = async () => {
      const work = await ask<Work>("GET", `lessons/${id}/hand-in`);
      const compared = project.files.filter((file) => file.path in work.files && !isTooLargeToSend(file));
      const { files } = await contentsOf(await withNotebooksAsText({ ...project, files: compared }));
      const differs = (path: string) => JSON.stringify(work.files[path]) !== JSON.stringify(files[path]);
      setOther({ work, paths: Object.keys(work.files).filter(differs) });
    };
    compare().catch(() => {}); // the sentence below is true without it
  }, [last?.number]);
  if (!last) return null;

  const kept = "Your teacher keeps them all, and sees this one first.";
  if (!other?.paths.length) {
    return (
      <p class="faint">
        Your last hand-in was on {dateOf(last.created)}. {kept}
      </p>
    );
  }
  const { work, paths } = other;
  const open = () =>
    classroom.leaveFor((workspace) =>
      workspace.openNew({
        ...projectOf({ ...work, title: `${title} (hand-in ${last.number})` }),
        origin: null,
      }),
    );
  return (
    <div class="callout stack">
      <p class="prose">
        Your last hand-in, on {dateOf(last.created)}, came from another browser or sign-in. It differs from
        this in {paths.slice(0, LISTED_FILES).join(", ")}
        {paths.length > LISTED_FILES && " and more"}. {kept}
      </p>
      <div class="actions">
        <Button class="small" title="Opens as another project. Your copy is kept." onClick={open}>
          Open that hand-in
        </Button>
      </div>
    </div>
  );
}
