import type { Classroom } from "../classroom.ts";

export interface OwnerProps {
  classroom: Classroom;
  /** To a tab, a form, or a tab and a link's id, as in "lessons/ID". */
  go(view: string): void;
}
