// The scrubber's place. Few scripts have a history, so the scrubber itself is loaded when one does.

import { lazy } from "../../ui/lazy.tsx";
import type { Timeline } from "./model.ts";

const HistoryScrubber = lazy(
  async () => (await import("./HistoryScrubber.tsx")).HistoryScrubber,
  () => <p class="stage-waiting">The scrubber could not be fetched. Reload the page to try again.</p>,
);

export function HistoryBar({ timeline }: { timeline: Timeline }) {
  const history = timeline.history.value;
  return history ? <HistoryScrubber timeline={timeline} history={history} /> : null;
}
