import { signal } from "@preact/signals";
import { ServerError } from "../api/client.ts";
import { messageOf } from "../lib/errors.ts";
import type { Notices } from "../ui/notices.ts";

/** The user gave up on a wait, and needs no notice of that. */
export class Cancelled extends Error {}

/** Work on the workspace happens one task after another, in the order asked for. A failure becomes a notice. */
export class TaskQueue {
  /** How many projects are on their way to being opened. */
  readonly opening = signal(0);
  userHasActed = false;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly notices: Notices) {}

  enqueue(task: () => unknown): void {
    this.last = this.last.then(task).catch((error) => this.report(error));
  }

  /** Enqueues what the user asked for. */
  perform(task: () => unknown): void {
    this.userHasActed = true;
    this.notices.dismiss("workspace");
    this.enqueue(task);
  }

  /** As `perform`, for a task that may open another project. */
  open(task: () => Promise<unknown>): void {
    this.opening.value += 1;
    this.perform(() => task().finally(() => this.opening.value--));
  }

  report(error: unknown): void {
    if (error instanceof Cancelled) return;
    this.notices.show(error instanceof ServerError ? error.subject : "workspace", messageOf(error));
  }
}
