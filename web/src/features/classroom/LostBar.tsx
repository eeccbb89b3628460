import type { Me } from "../../api/client.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import type { Classroom } from "./classroom.ts";

/** In the lesson's place, once its member has been removed, or it has been revoked or deleted. */
export function LostBar({ me, classroom }: { me: Me; classroom: Classroom }) {
  const id = classroom.lessonId;
  const lost = id ? me.lost.find((each) => each.id === id) : me.lost[0];
  const act = lost?.why === "removed" ? "removed you from" : "revoked your access to";
  const what = lost ? `${act} “${lost.title}”` : `deleted ${id ? "this lesson" : "the link that you joined"}`;
  const next = me.admitted
    ? "Your copy is still yours, but cannot be handed in."
    : "Your projects are still yours. To run them, you need a new join link.";
  const [other] = me.lessons;
  return (
    <section class="strip notice lost-bar" aria-label="Lesson">
      <p role="status">
        The server's owner has {what}. {next}
      </p>
      {other && (
        <Button onClick={() => classroom.openCopy(other)}>
          <span class="clipped">Go to {other.title}</span>
        </Button>
      )}
      {me.admitted && !other && !classroom.openLessonId && (
        <IconButton icon="close" label="Dismiss" onClick={() => classroom.forgetLesson()} />
      )}
    </section>
  );
}
