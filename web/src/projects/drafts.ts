import { signal } from "@preact/signals";

/** Changes that a view holds back, because writing their file is slow. Each is the function that writes it. */
export class Drafts {
  readonly areAny = signal(false);
  private readonly all = new Set<() => void>();

  has(write: () => void): boolean {
    return this.all.has(write);
  }

  add(write: () => void): void {
    this.all.add(write);
    this.areAny.value = true;
  }

  drop(write: () => void): void {
    this.all.delete(write);
    this.areAny.value = this.all.size > 0;
  }

  /** Puts them all in the project. */
  flush(): void {
    for (const write of [...this.all]) if (this.all.has(write)) write();
  }
}
