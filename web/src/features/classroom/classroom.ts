// This browser's lessons, and which of the classroom's screens is open. The screens load when wanted.

import { signal } from "@preact/signals";
import type { Me, MyLesson } from "../../api/client.ts";
import type { Session } from "../../api/session.ts";
import { pagePath } from "../../api/urls.ts";
import { readStored, removeStored, writeStored } from "../../lib/storage.ts";
import type { Workspace } from "../../projects/workspace.ts";

export type Screen =
  | { name: "join"; secret: string }
  | { name: "lesson" | "handIn"; lesson: string }
  | { name: "owner"; view: string };

/** The id of a student's own copy of an exercise. Two students who share a browser have one each. */
export function copyId(lesson: string, person: string): string {
  return `${lesson}-${person}`;
}

export class Classroom {
  readonly screen = signal(readStored<Screen>("sessionStorage", "classroom"));
  /** What a personal link asks to be opened, once its token is accepted. */
  private wantedLesson: string | null = null;

  /** It reads the address, so it must be made before the token is taken from there. */
  constructor(
    readonly session: Session,
    readonly workspace: Workspace,
    /** Tries the browser's present token. */
    readonly connect: () => void,
  ) {
    if (pagePath() === "class") this.showOwner("lessons");
    this.readAddress();
    addEventListener("hashchange", () => this.readAddress());
    addEventListener("focus", () => this.me?.role === "member" && session.identify().catch(() => {}));
    session.me.subscribe((me) => me && this.openWanted(me));
  }

  get me(): Me | undefined {
    return this.session.me.value;
  }

  /** The lesson whose copy is open, or else the last one joined. */
  get lesson(): MyLesson | undefined {
    const lessons = this.me?.lessons ?? [];
    return lessons.find((lesson) => this.isOpen(lesson)) ?? lessons[0];
  }

  isOpen(lesson: MyLesson): boolean {
    return this.workspace.state.project.value?.id === copyId(lesson.id, this.me?.id ?? "");
  }

  /** A reload comes back to the owner's page, and to a join that has not been answered. */
  show(screen: Screen | undefined): void {
    this.screen.value = screen;
    if (screen?.name === "owner" || screen?.name === "join")
      writeStored("sessionStorage", "classroom", screen);
    else removeStored("sessionStorage", "classroom");
  }

  /** `view` is a tab, a form, or a tab and a link's id, as in "lessons/ID". */
  showOwner(view: string): void {
    this.show({ name: "owner", view });
  }

  /** Says whether the text was a join link. */
  takeJoinLink(text: string): boolean {
    const secret = /#join=([^&]*)/.exec(text.trim())?.[1];
    if (secret !== undefined) this.show({ name: "join", secret });
    return secret !== undefined;
  }

  openCopy(lesson: MyLesson): void {
    const { workspace, me } = this;
    if (me)
      workspace.tasks.open(async () =>
        (await import("./copies.ts")).openCopy(workspace, lesson, copyId(lesson.id, me.id)),
      );
  }

  /** Closes the screen, and opens a project behind it. */
  leaveFor(open: (workspace: Workspace) => Promise<void>): void {
    this.show(undefined);
    this.workspace.tasks.open(() => open(this.workspace));
  }

  private openWanted({ lessons }: Me): void {
    const wanted = lessons.find(({ id }) => id === this.wantedLesson);
    this.wantedLesson = null;
    if (wanted) this.openCopy(wanted);
  }

  private readAddress(): void {
    this.wantedLesson ??= new URLSearchParams(location.hash.slice(1)).get("lesson");
    if (this.takeJoinLink(location.hash)) history.replaceState(null, "", location.pathname + location.search);
  }
}
