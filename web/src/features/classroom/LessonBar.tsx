import { Button } from "../../ui/Button.tsx";
import { Icon } from "../../ui/Icon.tsx";
import type { Classroom } from "./classroom.ts";
import { LostBar } from "./LostBar.tsx";
import "./bar.css";

export function LessonBar({ classroom }: { classroom: Classroom }) {
  const { lesson, me } = classroom;
  if (me?.role !== "member") return null;
  if (!lesson) return classroom.lessonId || !me.admitted ? <LostBar me={me} classroom={classroom} /> : null;
  const time = lesson.hand_in && new Date(lesson.hand_in.created);
  const when = time?.toLocaleString("en", {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
  return (
    <section class="strip lesson-bar" aria-label="Lesson">
      <Button
        class="quiet small lesson-title"
        icon="help"
        title="The lesson's instructions"
        onClick={() => classroom.show({ name: "lesson", lesson: lesson.id })}
      >
        <strong class="clipped">{lesson.title}</strong>
        <span class="clipped lesson-name">{lesson.name}</span>
      </Button>
      <span class="spacer" />
      <span class="lesson-status" role="status">
        {when && <Icon name="check" />}
        <span class="wide-only">{when ? `Handed in ${when}` : "Not handed in yet"}</span>
      </span>
      {!classroom.isOpen(lesson) && (
        <Button class="small" onClick={() => classroom.openCopy(lesson)}>
          Open my copy
        </Button>
      )}
      <Button
        class="small"
        icon="upload"
        onClick={() => classroom.show({ name: "handIn", lesson: lesson.id })}
      >
        Hand in
      </Button>
    </section>
  );
}
