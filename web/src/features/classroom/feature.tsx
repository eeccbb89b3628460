import type { Session } from "../../api/session.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { lazy } from "../../ui/lazy.tsx";
import { ToolbarButton } from "../../ui/ToolbarButton.tsx";
import type { Feature } from "../feature.ts";
import { AccountBar } from "./account/AccountBar.tsx";
import { AccountMenu } from "./account/AccountMenu.tsx";
import { Classroom } from "./classroom.ts";
import { LessonBar } from "./LessonBar.tsx";
import type { LastRun } from "./results.ts";

interface Needs extends LastRun {
  session: Session;
  workspace: Workspace;
  connect(): void;
  endRun(): void;
  reportMissing(): void;
}

export function classroom({
  session,
  workspace,
  connect,
  endRun,
  reportMissing,
  ...lastRun
}: Needs): Feature {
  const room = new Classroom(session, workspace, connect);
  // The server ends a run when its lesson or its sign-in has ended.
  lastRun.run.phase.subscribe((phase) => phase === "failed" && room.refresh());
  // A script that asks nothing of its engine never hears of that.
  room.isShutOut.subscribe((isShutOut) => isShutOut && endRun());
  const show = () => room.showOwner("lessons");
  const Screens = lazy(
    async () => (await import("./Screens.tsx")).Screens,
    (): undefined => {
      room.show(undefined);
      session.offer.value = undefined;
      reportMissing();
    },
  );
  const Overlay = () =>
    (room.screen.value || session.offer.value) && <Screens classroom={room} lastRun={lastRun} />;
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
    badge: <AccountMenu classroom={room} />,
    bar: (
      <>
        <LessonBar classroom={room} />
        <AccountBar classroom={room} />
      </>
    ),
    overlay: <Overlay />,
    claimLink: (text) => room.takeLink(text),
    isSigningIn: () => room.isSigningIn,
  };
}
