// Keeps sandboxes warm, so that Run does not wait for Python. With two, neither does a Run right after a Run.
// While notebooks are in use one of them imports IPython ahead of time, and no script gets that one.

import { health } from "../api/client.ts";
import { Packages } from "./packages/packages.ts";
import type { Runtime } from "./runtime.ts";
import { Sandbox } from "./sandbox.ts";
import type { RunState } from "./state.ts";

const WANTED = 2;
/** A boot takes a core for a moment, which a run's first steps need more. */
const HEAD_START_MS = 1000;
const EARLY_START_MS = 200;

export class SandboxPool {
  private waiting: Sandbox[] = [];
  private readonly packages = new Packages(() => this.runtime.load());
  private expectsNotebook = false;
  private withIPython: Sandbox | undefined;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly state: RunState,
    private readonly runtime: Runtime,
  ) {}

  /** Begins the first spare's boot, and resolves once that can go on while this thread is busy, or soon in any case. */
  async startEarly(): Promise<void> {
    const after = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));
    // A message to a frame in another process leaves only in a later task.
    await Promise.race([this.add().assigned.then(() => after(0)), after(EARLY_START_MS)]);
  }

  /** Boots the first spare, and throws if Python cannot start. */
  async warm(): Promise<void> {
    const sandbox = this.waiting[0] ?? this.add();
    if (await sandbox.ready) return;
    if (!sandbox.usesSnapshot) throw await sandbox.broken;
    await this.warm();
  }

  expectNotebook(): void {
    this.expectsNotebook = true;
    this.preload();
  }

  /** Gives a sandbox up to a run. It may still be booting. */
  take(isForNotebook: boolean): Sandbox {
    clearTimeout(this.timer);
    this.expectsNotebook = isForNotebook;
    const plain = this.waiting.find((each) => each !== this.withIPython);
    const sandbox = (isForNotebook ? this.withIPython : undefined) ?? plain ?? this.add();
    this.forget(sandbox);
    return sandbox;
  }

  refillSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.refill(), HEAD_START_MS);
  }

  /** Boots one spare if one is lacking. Its failure is reported when it is wanted. */
  refill(): void {
    this.preload();
    if (this.waiting.length >= WANTED || !this.runtime.isLoaded) return;
    // Without a server the frame would be an error page, which takes long to recognise.
    health().then(
      () => {
        this.runtime.ensureSnapshot();
        if (this.waiting.length < WANTED) this.add();
      },
      () => {},
    );
  }

  private preload(): void {
    const [sandbox] = this.waiting;
    if (!this.expectsNotebook || this.withIPython || !sandbox) return;
    this.withIPython = sandbox;
    void Promise.all([sandbox.ready, sandbox.handPackages()]).then(
      ([isReady]) => isReady && sandbox.post({ type: "preloadIPython" }),
    );
  }

  private add(): Sandbox {
    const sandbox = new Sandbox(this.runtime.load(), this.packages);
    this.waiting.push(sandbox);
    if (this.waiting.length === 1 && this.runtime.isLoaded) this.state.python.value = "booting";
    sandbox.ready.then((isReady) => {
      if (isReady) {
        this.state.python.value = "ready";
        if (this.waiting.includes(sandbox)) this.refillSoon();
        return;
      }
      this.forget(sandbox);
      if (sandbox.usesSnapshot) {
        this.runtime.giveUpSnapshot();
        sandbox.broken.then(({ message }) => console.warn(`Python will boot without a snapshot: ${message}`));
      } else if (this.waiting.length === 0) this.state.python.value = "broken";
    });
    return sandbox;
  }

  private forget(sandbox: Sandbox): void {
    if (this.withIPython === sandbox) this.withIPython = undefined;
    this.waiting = this.waiting.filter((other) => other !== sandbox);
  }
}
