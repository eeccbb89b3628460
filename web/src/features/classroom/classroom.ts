// Who this browser is to the server, and which of the classroom's screens is open. The screens load when wanted.

import { checkToken, type Me, type MyLesson, ServerError } from "../../api/client.ts";
import { pagePath } from "../../api/urls.ts";
import type { Playground } from "../../app/playground.ts";
import { readStored, removeStored, writeStored } from "../../lib/storage.ts";
import { Watched } from "../../lib/watched.ts";

export type Screen =
  | { name: "join"; secret: string }
  | { name: "lesson" | "handIn"; lesson: string }
  /** `view` is a tab, or a link's id. */
  | { name: "owner"; view: string };

/** The id of a student's own copy of an exercise. Two students who share a browser have one each. */
export function copyId(lesson: string, person: string): string {
  return `${lesson}-${person}`;
}

export class Classroom extends Watched {
  me: Me | undefined;
  screen = readStored<Screen>("sessionStorage", "classroom");
  /** What a personal link asks to be opened, once its token is accepted. */
  private wantedLesson: string | null = null;

  constructor(private readonly playground: Playground) {
    super();
  }

  /** Must come before the token is taken from the address. */
  start(): void {
    if (pagePath() === "class") this.show({ name: "owner", view: "lessons" });
    this.readAddress();
    addEventListener("hashchange", () => this.readAddress());
    addEventListener("focus", () => this.me?.role === "member" && this.identify().catch(() => {}));
  }

  get isJoining(): boolean {
    return this.screen?.name === "join";
  }

  /** The lesson whose copy is open, or else the last one joined. */
  get lesson(): MyLesson | undefined {
    const lessons = this.me?.lessons ?? [];
    return lessons.find((lesson) => this.isOpen(lesson)) ?? lessons[0];
  }

  isOpen(lesson: MyLesson): boolean {
    return this.playground.store.state.project?.id === copyId(lesson.id, this.me?.id ?? "");
  }

  /** A reload comes back to the owner's page, and to a join that has not been answered. */
  show(screen: Screen | undefined): void {
    this.screen = screen;
    if (screen?.name === "owner" || screen?.name === "join")
      writeStored("sessionStorage", "classroom", screen);
    else removeStored("sessionStorage", "classroom");
    this.changed();
  }

  /** Says whether the text was a join link. */
  takeJoinLink(text: string): boolean {
    const secret = /#join=([^&]*)/.exec(text.trim())?.[1];
    if (secret !== undefined) this.show({ name: "join", secret });
    return secret !== undefined;
  }

  /** Throws unless this browser may run. */
  async identify(): Promise<void> {
    try {
      this.me = await checkToken();
    } catch (error) {
      if (error instanceof ServerError && error.subject === "token") this.me = undefined;
      throw error;
    } finally {
      this.changed();
    }
    const wanted = this.me.lessons.find(({ id }) => id === this.wantedLesson);
    this.wantedLesson = null;
    if (wanted) this.openCopy(wanted);
  }

  openCopy(lesson: MyLesson): void {
    const { playground, me } = this;
    if (me)
      playground.openByUser(async () => (await import("./copies.ts")).openCopy(playground, lesson, me.id));
  }

  private readAddress(): void {
    this.wantedLesson ??= new URLSearchParams(location.hash.slice(1)).get("lesson");
    if (this.takeJoinLink(location.hash)) history.replaceState(null, "", location.pathname + location.search);
  }
}
