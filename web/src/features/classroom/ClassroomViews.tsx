// The little of the classroom that is always in the page: the owner's button, and a student's bar.

import { useLayoutEffect, useState } from "preact/hooks";
import { serverGone } from "../../api/client.ts";
import type { ViewProps } from "../../app/view.ts";
import { useChanges } from "../../lib/watched.ts";
import { Icon } from "../../ui/Icon.tsx";
import "./bar.css";

export function ClassButton({ playground: { classroom } }: Pick<ViewProps, "playground">) {
  useChanges(classroom);
  if (classroom.me?.role !== "owner") return null;
  return (
    <button
      type="button"
      class="button quiet desktop-only"
      title="Lessons, join links and everyone's runs"
      onClick={() => classroom.show({ name: "owner", view: "lessons" })}
    >
      <Icon name="people" />
      <span class="roomy-only">Class</span>
    </button>
  );
}

export function LessonBar({ playground: { classroom } }: ViewProps) {
  useChanges(classroom);
  const { lesson } = classroom;
  if (!lesson) return null;
  const time = lesson.hand_in && new Date(lesson.hand_in.created);
  const when = time?.toLocaleString("en", {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
  return (
    <section class="lesson-bar" aria-label="Lesson">
      <button
        type="button"
        class="button quiet small lesson-title"
        title="The lesson's instructions"
        onClick={() => classroom.show({ name: "lesson", lesson: lesson.id })}
      >
        <Icon name="help" />
        <strong class="clipped">{lesson.title}</strong>
        <span class="clipped desktop-only">{lesson.name}</span>
      </button>
      <span class="spacer" />
      <span class="lesson-status" role="status">
        {when && <Icon name="check" />}
        <span class="wide-only">{when ? `Handed in ${when}` : "Not handed in yet"}</span>
      </span>
      {!classroom.isOpen(lesson) && (
        <button type="button" class="button small" onClick={() => classroom.openCopy(lesson)}>
          Open my copy
        </button>
      )}
      <button
        type="button"
        class="button small"
        onClick={() => classroom.show({ name: "handIn", lesson: lesson.id })}
      >
        <Icon name="upload" />
        Hand in
      </button>
    </section>
  );
}

export function ClassroomScreens(props: ViewProps) {
  const { classroom, store } = props.playground;
  useChanges(classroom);
  const [loaded, setLoaded] = useState<typeof import("./Screens.tsx")>();
  const isWanted = classroom.screen !== undefined;
  useLayoutEffect(() => {
    if (!isWanted) return;
    import("./Screens.tsx").then(setLoaded, () => {
      classroom.show(undefined);
      store.notify("stale", serverGone().message);
    });
  }, [isWanted, classroom, store]);
  return loaded && classroom.screen ? <loaded.Screens {...props} screen={classroom.screen} /> : null;
}
