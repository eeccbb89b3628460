import type { Classroom, Screen } from "./classroom.ts";
import { HandInDialog } from "./HandInDialog.tsx";
import { JoinDialog } from "./JoinDialog.tsx";
import { LessonDialog } from "./LessonDialog.tsx";
import { OwnerPage } from "./owner/OwnerPage.tsx";
import type { LastRun } from "./results.ts";
import "./classroom.css";

interface Props {
  screen: Screen;
  classroom: Classroom;
  lastRun: LastRun;
}

export function Screens({ screen, classroom, lastRun }: Props) {
  const { me } = classroom;
  if (screen.name === "join")
    return <JoinDialog key={screen.secret} secret={screen.secret} classroom={classroom} />;
  if (screen.name === "owner") return me ? <OwnerPage view={screen.view} classroom={classroom} /> : null;
  const lesson = me?.lessons.find(({ id }) => id === screen.lesson);
  if (!lesson) return null;
  if (screen.name === "lesson") return <LessonDialog lesson={lesson} classroom={classroom} />;
  const project = classroom.workspace.state.project.value;
  return (
    project && <HandInDialog lesson={lesson} project={project} lastRun={lastRun} classroom={classroom} />
  );
}
