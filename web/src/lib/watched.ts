import { useLayoutEffect, useState } from "preact/hooks";

/** Something that changes in place, and says so. */
export class Watched {
  private readonly listeners = new Set<() => void>();

  /** Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  changed(): void {
    for (const listener of this.listeners) listener();
  }
}

/** Draws the calling component again whenever `watched` changes. */
export function useChanges(watched: Watched): void {
  const [, setCount] = useState(0);
  useLayoutEffect(() => watched.subscribe(() => setCount((count) => count + 1)), [watched]);
}
