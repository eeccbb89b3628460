// Keeps one sandbox warm, so that Run does not wait for Python to boot.

import type { Store } from "../state/store.ts";
import { loadRuntime } from "./runtime.ts";
import { Sandbox } from "./sandbox.ts";

export class Spare {
  private sandbox: Sandbox | undefined;

  constructor(private readonly store: Store) {}

  /** The spare, once it is ready. It stays the spare until `take`, so a run that gives up wastes nothing. */
  async warm(): Promise<Sandbox> {
    try {
      const boot = await loadRuntime();
      const sandbox = this.sandbox ?? this.adopt(new Sandbox(boot));
      const reason = await Promise.race([sandbox.broken, sandbox.ready]);
      if (reason !== undefined) throw new Error(reason);
      return sandbox;
    } catch (error) {
      this.store.dispatch({ type: "pythonChanged", python: "broken" });
      throw error;
    }
  }

  /** Gives the spare up to a run, and starts on the next. Its failure is reported when it is wanted. */
  take(): void {
    this.sandbox = undefined;
    this.warm().catch(() => {});
  }

  private adopt(sandbox: Sandbox): Sandbox {
    this.sandbox = sandbox;
    this.store.dispatch({ type: "pythonChanged", python: "booting" });
    sandbox.ready.then(() => this.store.dispatch({ type: "pythonChanged", python: "ready" }));
    sandbox.broken.then(() => {
      if (this.sandbox === sandbox) this.sandbox = undefined;
    });
    return sandbox;
  }
}
