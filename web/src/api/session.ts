import { signal } from "@preact/signals";
import { checkToken, type Me, ServerError } from "./client.ts";

/** Who this browser is to the server. */
export class Session {
  readonly me = signal<Me>();

  get isOwner(): boolean {
    return this.me.value?.role === "owner";
  }

  /** Asks the server again. Throws unless this browser may run. */
  async identify(): Promise<void> {
    try {
      this.me.value = await checkToken();
    } catch (error) {
      if (error instanceof ServerError && error.subject === "token") this.me.value = undefined;
      throw error;
    }
  }
}
