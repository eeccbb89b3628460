import { useMemo } from "preact/hooks";
import type { ViewProps } from "../../app/view.ts";
import { Icon } from "../../ui/Icon.tsx";
import { pendingJobs } from "../jobs/pending.ts";
import "./buttons.css";

export function ShareButtons({ state: { project, dialog }, playground }: ViewProps) {
  const awaited = useMemo(() => pendingJobs().length, [dialog]);
  return (
    <>
      <button
        type="button"
        class="button quiet desktop-only"
        data-testid="jobs"
        title="Training that goes on after this tab closes"
        onClick={() => playground.showDialog({ name: "jobs" })}
      >
        <Icon name="clock" />
        <span class="roomy-only">Jobs</span>
        {awaited > 0 && <span class="job-count">{awaited}</span>}
      </button>
      <button
        type="button"
        class="button quiet desktop-only"
        data-testid="share"
        title="A link to this project and its run"
        disabled={!project}
        onClick={() => playground.showDialog({ name: "share" })}
      >
        <Icon name="link" />
        <span class="roomy-only">Share</span>
      </button>
    </>
  );
}
