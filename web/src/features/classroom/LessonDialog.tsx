import type { MyLesson } from "../../api/client.ts";
import { Button } from "../../ui/Button.tsx";
import { Modal } from "../../ui/Modal.tsx";
import type { Classroom } from "./classroom.ts";
import { openExercise } from "./copies.ts";

export function LessonDialog({ lesson, classroom }: { lesson: MyLesson; classroom: Classroom }) {
  const close = () => classroom.show(undefined);
  const others = classroom.me?.lessons.filter(({ id }) => id !== lesson.id) ?? [];

  function closing(act: () => void) {
    return () => {
      close();
      act();
    };
  }

  return (
    <Modal title={lesson.title} class="narrow classroom" onClose={close}>
      <div class="modal-body stack">
        {lesson.instructions && <p class="prose">{lesson.instructions}</p>}
        <p class="faint">
          You are here as {lesson.name}. Your copy is saved on the server as you type, and your teacher can
          read it. Hand in sends it with your results, and you can hand in again.
        </p>
        {others.length > 0 && <h3>Your other lessons</h3>}
        {others.map((other) => (
          <Button key={other.id} onClick={closing(() => classroom.openCopy(other))}>
            <span class="clipped">{other.title}</span>
          </Button>
        ))}
        <div class="actions">
          <Button class="quiet" onClick={() => classroom.signOut()}>
            Sign out
          </Button>
          <Button
            class="quiet"
            title="Opens as another project. Your copy is kept."
            onClick={() => classroom.leaveFor((workspace) => openExercise(workspace, lesson))}
          >
            Open the original
          </Button>
          <Button class="primary" autofocus onClick={closing(() => classroom.openCopy(lesson))}>
            Go to my copy
          </Button>
        </div>
      </div>
    </Modal>
  );
}
