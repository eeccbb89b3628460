import { type Action, initialState, type Notice, reduce, type State } from "./state.ts";

export class Store {
  private current = initialState;
  private readonly listeners = new Set<(state: State) => void>();

  get state(): State {
    return this.current;
  }

  dispatch(action: Action): void {
    const next = reduce(this.current, action);
    if (next === this.current) return;
    this.current = next;
    for (const listener of this.listeners) listener(next);
  }

  notify(subject: Notice["subject"], text: string): void {
    this.dispatch({ type: "noticeShown", notice: { subject, text } });
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: (state: State) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}
