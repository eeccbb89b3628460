// A student's own copy of an exercise.

import { ask, type MyLesson } from "../../api/client.ts";
import { projectOf } from "../../projects/contents.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { Exercise } from "./api.ts";

/** The student's own copy. If there is none yet, one made from the last hand-in, or else from the exercise. */
export async function openCopy(workspace: Workspace, lesson: MyLesson, id: string): Promise<void> {
  if (workspace.state.project.value?.id === id || (await workspace.openKept(id))) return;
  const start = await ask<Exercise>("GET", `lessons/${lesson.id}/${lesson.hand_in ? "hand-in" : "exercise"}`);
  await workspace.openNew({ ...projectOf({ ...start, title: lesson.title }), id, origin: null });
}

/** As a project of its own. */
export async function openExercise(
  workspace: Workspace,
  lesson: { id: string; title: string },
): Promise<void> {
  const exercise = await ask<Exercise>("GET", `lessons/${lesson.id}/exercise`);
  await workspace.openNew({
    ...projectOf({ ...exercise, title: `${lesson.title} (as it was set)` }),
    origin: null,
  });
}
