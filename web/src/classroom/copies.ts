// A student's own copy of an exercise.

import type { Playground } from "../playground.ts";
import { loadProject } from "../projects/database.ts";
import type { MyLesson } from "../server/api.ts";
import { projectOf } from "../share/contents.ts";
import { copyId } from "./classroom.ts";
import { ask, type Exercise } from "./requests.ts";

/** The copy that this browser has. Failing that, one made from the last hand-in, or else from the exercise. */
export async function openCopy(
  { workspace, store }: Playground,
  lesson: MyLesson,
  person: string,
): Promise<void> {
  const id = copyId(lesson.id, person);
  if (store.state.project?.id === id) return;
  if (await loadProject(id).catch(() => undefined)) return workspace.open({ project: id });
  const start = await ask<Exercise>("GET", `lessons/${lesson.id}/${lesson.hand_in ? "hand-in" : "exercise"}`);
  await workspace.openNew({ ...projectOf({ ...start, title: lesson.title }), id });
}

/** As a project of its own. */
export async function openExercise(
  { workspace }: Playground,
  lesson: { id: string; title: string },
): Promise<void> {
  const exercise = await ask<Exercise>("GET", `lessons/${lesson.id}/exercise`);
  await workspace.openNew(projectOf({ ...exercise, title: `${lesson.title} (as it was set)` }));
}
