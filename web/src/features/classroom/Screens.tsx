import type { ViewProps } from "../../app/view.ts";
import type { Screen } from "./classroom.ts";
import { HandInDialog } from "./HandInDialog.tsx";
import { JoinDialog } from "./JoinDialog.tsx";
import { LessonDialog } from "./LessonDialog.tsx";
import { OwnerPage } from "./owner/OwnerPage.tsx";
import "./classroom.css";

export function Screens({ screen, state, playground }: ViewProps & { screen: Screen }) {
  const { me } = playground.classroom;
  if (screen.name === "join")
    return <JoinDialog key={screen.secret} secret={screen.secret} playground={playground} />;
  if (screen.name === "owner") return me ? <OwnerPage view={screen.view} playground={playground} /> : null;
  const lesson = me?.lessons.find(({ id }) => id === screen.lesson);
  if (!lesson) return null;
  if (screen.name === "lesson") return <LessonDialog lesson={lesson} playground={playground} />;
  return state.project && <HandInDialog lesson={lesson} project={state.project} playground={playground} />;
}
