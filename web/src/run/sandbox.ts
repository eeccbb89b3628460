// The Python of one run. It boots before it is needed, serves that run, and is thrown away.

import type { PackageMessage } from "../protocol/packages.ts";
import { type Boot, FromSandbox, type RunMessage, type ToSandbox } from "../protocol/sandbox.ts";
import { parse } from "../protocol/schema.ts";
import { Frame } from "./frame.ts";
import type { Packages } from "./packages/packages.ts";
import { RateLimit } from "./rate.ts";

export class Sandbox {
  /** True when torch is imported, or false if the sandbox broke first. */
  readonly ready: Promise<boolean>;
  /** Resolves if the sandbox breaks down or breaks the rules. It is then already disposed of. */
  readonly broken: Promise<Error>;
  /** Resolves when its boot needs nothing more from the page. */
  readonly assigned: Promise<void>;
  usesSnapshot = false;
  onMessage: (message: RunMessage) => void = () => {};

  private readonly frame = new Frame(
    (data) => this.receive(data),
    () => this.fail(new Error("Python's sandbox did not load.")),
  );
  private readonly rate = new RateLimit();
  private readonly tellPackages: (message: PackageMessage) => void;
  private markReady = (_isReady: boolean) => {};
  private markBroken = (_error: Error) => {};

  constructor(
    booting: Promise<Boot>,
    private readonly packages: Packages,
  ) {
    this.tellPackages = packages.listener();
    this.ready = new Promise((resolve) => {
      this.markReady = resolve;
    });
    this.broken = new Promise((resolve) => {
      this.markBroken = resolve;
    });
    this.assigned = booting
      .then((boot) => {
        this.usesSnapshot = boot.snapshot !== null;
        return this.frame.assign({ task: "run", boot });
      })
      .catch((error) => this.fail(error));
  }

  get id(): string {
    return this.frame.id;
  }

  post(message: ToSandbox): void {
    this.frame.post(message);
  }

  /** Before its start, and before it imports any. */
  async handPackages(): Promise<void> {
    this.post(await this.packages.kept());
  }

  dispose(): void {
    this.frame.dispose();
  }

  private receive(data: unknown): void {
    try {
      this.rate.count();
      const message = parse(FromSandbox, data);
      if (message.type === "ready") this.markReady(true);
      else if (message.type === "crashed") throw new Error(`Python stopped working: ${message.message}`);
      else if (message.type === "wheelFetched" || message.type === "packagesUsed") this.tellPackages(message);
      else if (message.type !== "booting") this.onMessage(message);
    } catch (error) {
      this.fail(error as Error);
    }
  }

  private fail(error: Error): void {
    this.dispose();
    this.markReady(false);
    this.markBroken(error);
  }
}
