import type { Playground } from "./playground.ts";
import type { State } from "./state.ts";

/** A view draws `state`, and asks `playground` for changes. */
export interface ViewProps {
  state: State;
  playground: Playground;
}
