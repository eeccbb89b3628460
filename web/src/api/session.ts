// Who is signed in, and how that changes. A tab that has been one person's is loaded again before it is anyone
// else's, so nothing of theirs stays in its memory.

import { computed, signal } from "@preact/signals";
import { counted } from "../lib/format.ts";
import { readStored, removeStored, storedKeys, writeStored } from "../lib/storage.ts";
import { ask, checkToken, type Me, request, ServerError } from "./client.ts";
import {
  currentToken,
  lapsedPerson,
  readSignIn,
  type SignIn,
  signIn,
  tokenIn,
  writeSignIn,
} from "./token.ts";
import { serverUrl } from "./urls.ts";

/** How the keys begin under which localStorage holds something of the person who is signed in. */
const PERSONAL_KEYS = ["place", "note.", "handed-in.", "link.", "job."];
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const SIGN_OUT_MS = 10_000;
/** A member may call themselves anything that does not begin with a bracket. */
export const OWNER_NAME = "[owner]";

/** A part of the page that keeps something of a person's in this browser. */
export interface Keeper {
  /** Saves what it can while the token still works, and gives the number of changes that are left unsaved. */
  settle(): Promise<number>;
  /** A sentence for what `wipe` would take that is kept nowhere else. */
  loss?(person: string): Promise<string | undefined>;
  /** Gives what it has to the same human's new account, since the server has lost their old one. */
  handOver?(heir: string): Promise<void>;
  /** Stops writing, and removes what this browser has of the person's. */
  wipe?(person: string, options: { keepUnsaved: boolean }): Promise<void>;
}

/** A link that would sign someone else in, and waits for an answer. */
export interface Offer {
  next: SignIn;
  lesson: string | null;
}

export class Session {
  /** The server's last answer. */
  readonly me = signal<Me>();
  private readonly personId = computed(() => signIn.value?.person?.id);
  /** Who is signed in, known without the network. It stays set for a member whom no link admits any more. */
  readonly person = computed(() => {
    const id = this.personId.value;
    return id === undefined ? undefined : ({ id, role: id === "owner" ? "owner" : "member" } as const);
  });
  readonly name = computed(() => nameOf(signIn.value));
  readonly isOwnComputer = computed(() => signIn.value?.isOwnComputer ?? false);
  /** The server no longer knows the token, as after a reset of the password. */
  readonly hasEnded = signal(false);
  readonly offer = signal<Offer>();
  readonly keepers: Keeper[] = [];

  private readonly lapsed = lapsedPerson();
  private clearing: Promise<unknown> = Promise.resolve();
  private considering: Promise<unknown> = Promise.resolve();
  private isLeaving = false;

  /** It must be made before anything reads what an earlier person left in web storage. */
  constructor() {
    if (this.lapsed) {
      removePersonalKeys();
      writeSignIn(undefined);
    }
    const last = readStored<string>("sessionStorage", "person");
    if (last !== undefined && last !== this.personId.value) {
      for (const key of storedKeys("sessionStorage", "")) removeStored("sessionStorage", key);
    }
    this.personId.subscribe((id) => id && writeStored("sessionStorage", "person", id));
  }

  get isOwner(): boolean {
    return this.me.value?.role === "owner";
  }

  /** Once the keepers are there. `onToken` hears when another tab has given this one a new token. */
  start(onToken: () => void): void {
    if (this.lapsed) this.clearing = this.wipe(this.lapsed, true);
    const follow = () => {
      const [present, newest] = [signIn.value, readSignIn()];
      if (this.isLeaving) return;
      const person = present?.person?.id;
      const isNewToken = newest?.token !== present?.token;
      if (!person || person === newest?.person?.id) {
        signIn.value = newest;
        if (isNewToken) onToken();
      } else if (isNewToken) void this.restart(person);
    };
    addEventListener("storage", ({ key }) => (key === null || key.endsWith("sign-in")) && follow());
    addEventListener("pageshow", ({ persisted }) => persisted && follow()); // Back, to a page kept in memory
  }

  /** Waits until `person` is right, which takes the server's answer if a token is new here. Never fails. */
  async known(): Promise<void> {
    await Promise.all([this.clearing, this.considering]);
    if (currentToken() && !this.person.value) await this.fetchMe().catch(() => {});
  }

  /** Asks the server again. Throws unless it knows the token, or lets anyone run. */
  async identify(): Promise<void> {
    await Promise.all([this.clearing, this.considering]);
    await this.fetchMe();
  }

  /** Takes a token, or a link with one. If someone else is signed in, it only becomes the `offer`. */
  async takeLink(text: string): Promise<void> {
    const token = tokenIn(text);
    if (!token || token === currentToken()) return;
    // The server's own machine is its owner's.
    const next = { token, isOwnComputer: LOOPBACK.includes(location.hostname) && !isMembers(token) };
    if (!signIn.value) return keep(next);
    const considering = this.consider(next, /[#&]lesson=(\w+)/.exec(text)?.[1] ?? null);
    this.considering = considering.catch(() => {});
    await considering;
  }

  /**
   * Says whether this page goes on as `next`. If someone else was signed in, it does not: either the user has
   * thought better of it, or the page is being loaded again, with `fragment` in its address.
   */
  async become(next: SignIn, fragment = ""): Promise<boolean> {
    await this.known();
    const present = signIn.value;
    if (present?.person && present.person.id !== next.person?.id) {
      await this.leave(next, fragment);
      return false;
    }
    await replaceToken(next);
    return true;
  }

  signOut(): Promise<void> {
    return this.leave(undefined, "");
  }

  setOwnComputer(isOwnComputer: boolean): void {
    if (signIn.value) keep({ ...signIn.value, isOwnComputer });
  }

  private async fetchMe(): Promise<void> {
    const asked = signIn.value;
    const answer = await whoIs(asked).catch((error: Error) => error);
    if (this.isLeaving) return;
    if (currentToken() !== asked?.token) return this.fetchMe();
    if (answer instanceof Error) {
      if (isRejection(answer)) [this.me.value, this.hasEnded.value] = [undefined, true];
      throw answer;
    }
    const [present, person] = [signIn.value, { id: answer.id, name: answer.name }];
    const isNews = JSON.stringify(person) !== JSON.stringify(present?.person);
    if (present && isNews && answer.role !== "visitor") keep({ ...present, person });
    this.hasEnded.value = false;
    if (JSON.stringify(answer) !== JSON.stringify(this.me.value)) this.me.value = answer;
  }

  private async consider(next: SignIn, lesson: string | null): Promise<void> {
    if (!this.person.value) {
      await this.fetchMe().catch((error) => {
        if (!isRejection(error)) throw error;
      });
    }
    const present = signIn.value;
    if (!present?.person) return keep(next);
    const headers = { Authorization: `Bearer ${next.token.replace(/[^ -~]/g, "?")}` };
    const response = await request("account", { headers }).catch((error) => {
      throw isRejection(error)
        ? new Error("That link signs nobody in any more, so nothing has changed.")
        : error;
    });
    const { id, name }: Me = await response.json();
    if (id === present.person.id) await replaceToken({ ...present, token: next.token });
    else this.offer.value = { next: { ...next, person: { id, name } }, lesson };
  }

  private async leave(next: SignIn | undefined, fragment: string): Promise<void> {
    const present = signIn.value;
    if (!present?.person || this.isLeaving) return;
    const isReturning = this.hasEnded.value && present.isOwnComputer && nameOf(next) === nameOf(present);
    const heir = isReturning ? next?.person?.id : undefined;
    const secure = (keeper: Keeper) =>
      heir && keeper.handOver ? keeper.handOver(heir).then(() => 0) : keeper.settle();
    const counts = await Promise.all(this.keepers.map((keeper) => secure(keeper).catch(() => 1)));
    const unsaved = counts.reduce((sum, count) => sum + count, 0);
    const { id } = present.person;
    const losses = [
      unsaved > 0 && `${nameOf(present)} has ${counted(unsaved, "change")} that the server has not saved.`,
      ...(await Promise.all(this.keepers.map((keeper) => keeper.loss?.(id).catch(() => undefined)))),
    ].filter(Boolean);
    if (losses.length > 0 && !confirm(`${losses.join(" ")} Sign out, and lose what is not saved?`)) return;
    try {
      await endToken(present.token);
    } catch {
      if (!confirm("The server cannot be reached to end this sign-in. Remove it from this browser anyway?"))
        return;
    }
    await this.restart(present.person.id, fragment, () => writeSignIn(next));
  }

  private async restart(person: string, fragment = "", afterWiping = () => {}): Promise<void> {
    this.isLeaving = true;
    document.body.style.display = "none";
    document.title = "Torchyard";
    await this.wipe(person, false);
    removePersonalKeys();
    afterWiping();
    history.replaceState(null, "", serverUrl("") + fragment);
    location.reload();
  }

  private wipe(person: string, keepUnsaved: boolean): Promise<unknown> {
    return Promise.allSettled(this.keepers.map((keeper) => keeper.wipe?.(person, { keepUnsaved })));
  }
}

export function nameOf(signedIn: SignIn | undefined): string | undefined {
  return signedIn?.person && (signedIn.person.name ?? OWNER_NAME);
}

function keep(next: SignIn): void {
  writeSignIn(next);
  signIn.value = next;
}

/** For the same person, or where nobody was signed in. */
async function replaceToken(next: SignIn): Promise<void> {
  const present = signIn.value;
  keep(next);
  if (present?.person && present.token !== next.token) await endToken(present.token).catch(() => {});
}

function isMembers(token: string): boolean {
  return token.startsWith("member-");
}

function isRejection(error: unknown): boolean {
  return error instanceof ServerError && error.subject === "token";
}

/** A token that never was anyone's is no news on a server that lets anyone run. */
function whoIs(signedIn: SignIn | undefined): Promise<Me> {
  if (!signedIn) return checkToken();
  return ask<Me>("GET", "account").catch((error) => {
    if (signedIn.person || !isRejection(error)) throw error;
    return checkToken();
  });
}

/** The owner's token is the server's own, and does not end. */
async function endToken(token: string): Promise<void> {
  if (!isMembers(token)) return;
  const init = { method: "POST", headers: { Authorization: `Bearer ${token}` } };
  await request("sign-out", { ...init, signal: AbortSignal.timeout(SIGN_OUT_MS) }).catch((error) => {
    if (!isRejection(error)) throw error;
  });
}

function removePersonalKeys(): void {
  for (const key of PERSONAL_KEYS.flatMap((start) => storedKeys("localStorage", start))) {
    removeStored("localStorage", key);
  }
}
