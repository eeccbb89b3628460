import { computed, signal } from "@preact/signals";
import { checkToken, type Me, ServerError } from "./client.ts";
import { currentToken, notePerson, signIn } from "./token.ts";

/** A part of the page that keeps something of a person's in this browser. */
export interface Keeper {
  /** Saves what it can while the token still works, and gives the number of changes that are left unsaved. */
  settle(): Promise<number>;
  /** Stops writing, and removes what this browser has of the person's. */
  wipe(person: string, options: { keepUnsaved: boolean }): Promise<void>;
}

/** Who this browser is to the server. */
export class Session {
  /** The server's last answer. */
  readonly me = signal<Me>();
  private readonly personId = computed(() => signIn.value?.person?.id);
  /** Who is signed in, known without the network. It stays set for a member whom no link admits any more. */
  readonly person = computed(() => {
    const id = this.personId.value;
    return id === undefined ? undefined : ({ id, role: id === "owner" ? "owner" : "member" } as const);
  });
  readonly isOwnComputer = computed(() => signIn.value?.isOwnComputer ?? false);
  readonly keepers: Keeper[] = [];

  get isOwner(): boolean {
    return this.me.value?.role === "owner";
  }

  /** Waits until `person` is right, which takes the server's answer if a token is new here. Never fails. */
  async known(): Promise<void> {
    if (currentToken() && !this.person.value) await this.identify().catch(() => {});
  }

  /** Asks the server again. Throws unless this browser may run. */
  async identify(): Promise<void> {
    try {
      const me = await checkToken();
      if (me.role !== "visitor") notePerson({ id: me.id, name: me.name });
      this.me.value = me;
    } catch (error) {
      if (error instanceof ServerError && error.subject === "token") this.me.value = undefined;
      throw error;
    }
  }
}
