import { OfferDialog } from "./account/OfferDialog.tsx";
import { PasswordDialog, ResetDialog } from "./account/PasswordDialogs.tsx";
import { SignInDialog } from "./account/SignInDialog.tsx";
import type { Classroom } from "./classroom.ts";
import { HandInDialog } from "./HandInDialog.tsx";
import { JoinDialog } from "./JoinDialog.tsx";
import { LessonDialog } from "./LessonDialog.tsx";
import { OwnerPage } from "./owner/OwnerPage.tsx";
import type { LastRun } from "./results.ts";
import "./classroom.css";

interface Props {
  classroom: Classroom;
  lastRun: LastRun;
}

export function Screens({ classroom, lastRun }: Props) {
  const { me, session } = classroom;
  const [offer, screen] = [session.offer.value, classroom.screen.value];
  if (offer) return <OfferDialog offer={offer} session={session} />;
  if (!screen) return null;
  if (screen.name === "signIn") return <SignInDialog classroom={classroom} />;
  if (screen.name === "password") return me ? <PasswordDialog me={me} classroom={classroom} /> : null;
  if (screen.name === "reset")
    return <ResetDialog key={screen.secret} secret={screen.secret} classroom={classroom} />;
  if (screen.name === "join")
    return <JoinDialog key={screen.secret} secret={screen.secret} classroom={classroom} />;
  if (screen.name === "owner") return me ? <OwnerPage view={screen.view} classroom={classroom} /> : null;
  const lesson = me?.lessons.find(({ id }) => id === screen.lesson);
  if (!lesson) return null;
  if (screen.name === "lesson") return <LessonDialog lesson={lesson} classroom={classroom} />;
  if (lesson.id !== classroom.lessonId) return null; // the copy of another lesson has been opened
  const project = classroom.workspace.state.project.value;
  return (
    project && <HandInDialog lesson={lesson} project={project} lastRun={lastRun} classroom={classroom} />
  );
}
