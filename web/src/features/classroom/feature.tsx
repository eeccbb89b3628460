import type { Session } from "../../api/session.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { lazy } from "../../ui/lazy.tsx";
import { ToolbarButton } from "../../ui/ToolbarButton.tsx";
import type { Feature } from "../feature.ts";
import { Classroom } from "./classroom.ts";
import { LessonBar } from "./LessonBar.tsx";
import type { LastRun } from "./results.ts";

interface Needs extends LastRun {
  session: Session;
  workspace: Workspace;
  connect(): void;
  reportMissing(): void;
}

export function classroom({ session, workspace, connect, reportMissing, ...lastRun }: Needs): Feature {
  const room = new Classroom(session, workspace, connect);
  const show = () => room.showOwner("lessons");
  const Screens = lazy(
    async () => (await import("./Screens.tsx")).Screens,
    (): undefined => {
      room.show(undefined);
      reportMissing();
    },
  );
  const Overlay = () =>
    room.screen.value && <Screens screen={room.screen.value} classroom={room} lastRun={lastRun} />;
  const ClassButton = () =>
    session.isOwner && (
      <ToolbarButton
        icon="people"
        label="Class"
        title="Lessons, join links and everyone's runs"
        onClick={show}
      />
    );
  return {
    button: <ClassButton />,
    phoneItem: () => session.isOwner && { label: "Class", icon: "people", act: show },
    bar: <LessonBar classroom={room} />,
    overlay: <Overlay />,
    claimLink: (text) => room.takeJoinLink(text),
    isSigningIn: () => room.screen.value?.name === "join",
  };
}
