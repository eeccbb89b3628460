// Python's threads. Each is a call into Python with a stack of its own, and all but one are suspended here.
// torchyard_client/browser/scheduler.py decides whose turn it is.

export class Threads {
  private readonly suspended = new Map<number, () => void>();
  private from = 0;
  private to = 0;

  /** `begin` makes the call that is a new thread's life. */
  constructor(private readonly begin: () => void) {}

  /** Names the turn that awaiting this will make. */
  prepare(from: number, to: number): void {
    [this.from, this.to] = [from, to];
  }

  /** Awaiting this resumes the other thread, and lasts until this one is resumed. */
  // biome-ignore lint/suspicious/noThenProperty: being awaited is this object's purpose
  then(resume: () => void): void {
    this.suspended.set(this.from, resume);
    this.resume(this.to);
  }

  /** Gives a thread its turn, once Python has returned or is suspended. */
  resume(thread: number): void {
    queueMicrotask(this.suspended.get(thread) ?? this.begin);
    this.suspended.delete(thread);
  }
}
