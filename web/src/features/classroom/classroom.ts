// This browser's lessons, and which of the classroom's screens is open. The screens load when wanted.

import { computed, effect, signal } from "@preact/signals";
import type { Me, MyLesson } from "../../api/client.ts";
import type { Session } from "../../api/session.ts";
import { pagePath } from "../../api/urls.ts";
import { readStored, removeStored, writeStored } from "../../lib/storage.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type * as Rest from "../../protocol/rest.ts";

export type Screen =
  | { name: "join"; secret: string }
  | { name: "reset"; secret: string }
  | { name: "signIn" }
  | { name: "password" }
  | { name: "lesson" | "handIn"; lesson: string }
  | { name: "owner"; view: string };

/** The lesson to open once someone has signed in. With none, it is the last that they joined. */
interface Arrival {
  lesson: string;
  /** Its instructions are shown too. */
  isNew: boolean;
}

const REFRESH_MS = 20_000;

/** The id of a student's own copy of an exercise. Two students who share a browser have one each. */
export function copyId(lesson: string, person: string): string {
  return `${lesson}-${person}`;
}

/** How whoever is signed in could come back after signing out. Nothing, if a password does that. */
export function wayBack({ person, me, name }: Session): string {
  if (person.value?.role === "owner")
    return "To be the owner again, open the link that “torchyard serve” printed.";
  if (me.value?.has_password !== false) return "";
  return `${name.value} has no password, and can come back only with a link from the server's owner.`;
}

export class Classroom {
  readonly screen = signal(readStored<Screen>("sessionStorage", "classroom"));
  /** The bar stays with this lesson until another's copy is opened, even if the lesson is lost. */
  private readonly lastLesson = signal(readStored<string>("sessionStorage", "lesson"));
  /** The open project is a copy of a lesson that has been lost, or no link admits this member any more. */
  readonly isShutOut = computed(
    () => this.me !== undefined && (!this.me.admitted || (this.openLessonId !== undefined && !this.lesson)),
  );
  /** What the address asks to be opened, once the server has said who is signed in. */
  private wanted: Arrival | undefined;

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
    addEventListener("focus", this.refresh);
    setInterval(() => document.hidden || this.refresh(), REFRESH_MS);
    session.me.subscribe((me) => me && this.openWanted(me));
    effect(() => {
      this.lastLesson.value = this.lessonId;
      writeStored("sessionStorage", "lesson", this.lastLesson.value);
    });
  }

  /** Asks what has become of a member's lessons and sign-in. */
  readonly refresh = (): void => {
    if (this.session.person.value?.role === "member") this.session.identify().catch(() => {});
  };

  get me(): Me | undefined {
    return this.session.me.value;
  }

  get isSigningIn(): boolean {
    return this.screen.value !== undefined && "secret" in this.screen.value;
  }

  /** Of the lesson whose copy is open. */
  get openLessonId(): string | undefined {
    const [, lesson, person] = /^(\w{16})-(\w{16})$/.exec(this.workspace.state.project.value?.id ?? "") ?? [];
    return person === this.session.person.value?.id ? lesson : undefined;
  }

  /** Of the bar's lesson, to which Hand in goes. */
  get lessonId(): string | undefined {
    return this.openLessonId ?? this.lastLesson.value ?? this.me?.lessons[0]?.id;
  }

  /** The bar's lesson, unless that is lost. */
  get lesson(): MyLesson | undefined {
    return this.me?.lessons.find(({ id }) => id === this.lessonId);
  }

  isOpen(lesson: MyLesson): boolean {
    return lesson.id === this.openLessonId;
  }

  forgetLesson(): void {
    this.lastLesson.value = undefined;
  }

  /** A reload comes back to the owner's page, and to a join that has not been answered. */
  show(screen: Screen | undefined): void {
    this.workspace.drafts.flush(); // a screen may send the project
    this.screen.value = screen;
    if (screen?.name === "owner" || screen?.name === "join")
      writeStored("sessionStorage", "classroom", screen);
    else removeStored("sessionStorage", "classroom");
  }

  /** `view` is a tab, a form, or a tab and a link's id, as in "lessons/ID". */
  showOwner(view: string): void {
    this.show({ name: "owner", view });
  }

  /** Closes a screen that stood in for the notice that nobody is signed in. */
  close(): void {
    this.show(undefined);
    this.connect();
  }

  /** Says whether the text was a link to join, or to reset a password. */
  takeLink(text: string): boolean {
    const [, name, secret = ""] = /#(join|reset)=([^&]*)/.exec(text.trim()) ?? [];
    if (name === "join" || name === "reset") this.show({ name, secret });
    return name !== undefined;
  }

  /** Signs in with the server's answer. `joined` is the link that they came through, if any. */
  async enter({ id, name, token }: Rest.SignedIn, isOwnComputer: boolean, joined = ""): Promise<void> {
    const isSame = id === this.session.person.value?.id;
    const fragment = `#lesson=${joined}${joined && "&new"}`;
    if (!(await this.session.become({ token, person: { id, name }, isOwnComputer }, fragment))) return;
    await this.arrive(isSame && !joined ? undefined : { lesson: joined, isNew: joined !== "" });
  }

  async arrive(arrival: Arrival | undefined): Promise<void> {
    await this.session.identify();
    this.close();
    this.wanted = arrival;
    if (this.me) this.openWanted(this.me);
  }

  signOut(): void {
    const warning = wayBack(this.session);
    if (!warning || confirm(`Sign out? ${warning}`)) void this.session.signOut();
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
    const { wanted } = this;
    this.wanted = undefined;
    if (!wanted || this.session.offer.value) return;
    const lesson = wanted.lesson ? lessons.find(({ id }) => id === wanted.lesson) : lessons[0];
    if (!lesson) return;
    this.openCopy(lesson);
    if (wanted.isNew && lesson.instructions) this.show({ name: "lesson", lesson: lesson.id });
  }

  private readAddress(): void {
    const fields = new URLSearchParams(location.hash.slice(1));
    const lesson = fields.get("lesson");
    if (lesson !== null) this.wanted = { lesson, isNew: fields.has("new") };
    if (this.takeLink(location.hash) || (lesson !== null && !fields.has("token")))
      history.replaceState(null, "", location.pathname + location.search);
  }
}
