import type { MyLesson } from "../../api/client.ts";
import { setToken } from "../../api/token.ts";
import type { Playground } from "../../app/playground.ts";
import { Modal } from "../../ui/Modal.tsx";
import { openExercise } from "./copies.ts";

export function LessonDialog({ lesson, playground }: { lesson: MyLesson; playground: Playground }) {
  const { classroom } = playground;
  const close = () => classroom.show(undefined);
  const others = classroom.me?.lessons.filter(({ id }) => id !== lesson.id) ?? [];

  function closing(act: () => void) {
    return () => {
      close();
      act();
    };
  }

  function signOut(): void {
    if (
      !confirm(
        "Sign out of this browser? To come back under the same name, you will need a link from your teacher.",
      )
    )
      return;
    setToken("");
    close();
    playground.openBlank();
    void playground.connect();
  }

  return (
    <Modal title={lesson.title} class="narrow classroom" onClose={close}>
      <div class="modal-body stack">
        {lesson.instructions && <p class="prose">{lesson.instructions}</p>}
        <p class="faint">
          You are here as {lesson.name}. Your copy is saved in this browser as you type. Hand in sends it to
          your teacher, and you can hand in again.
        </p>
        {others.length > 0 && <h3>Your other lessons</h3>}
        {others.map((other) => (
          <button
            key={other.id}
            type="button"
            class="button"
            onClick={closing(() => classroom.openCopy(other))}
          >
            <span class="clipped">{other.title}</span>
          </button>
        ))}
        <div class="actions">
          <button type="button" class="button quiet" onClick={signOut}>
            Sign out
          </button>
          <button
            type="button"
            class="button quiet"
            title="Opens as another project. Your copy is kept."
            onClick={closing(() => playground.openByUser(() => openExercise(playground, lesson)))}
          >
            Open the original
          </button>
          <button
            type="button"
            class="button primary"
            autofocus
            onClick={closing(() => classroom.openCopy(lesson))}
          >
            Go to my copy
          </button>
        </div>
      </div>
    </Modal>
  );
}
