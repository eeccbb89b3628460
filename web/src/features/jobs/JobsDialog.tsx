import { useState } from "preact/hooks";
import { ServerError } from "../../api/client.ts";
import { usePolling } from "../../api/polling.ts";
import { dateOf } from "../../lib/format.ts";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { Runs } from "../../run/runs.ts";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Pager, usePages } from "../../ui/Pager.tsx";
import { Listing, Sheet } from "../../ui/Sheet.tsx";
import { type Job, listJobs } from "./api.ts";
import { JobDetails, progressOf, titleOf } from "./JobDetails.tsx";
import { NewJob } from "./NewJob.tsx";
import { addPendingJob, pendingJobs, removePendingJob } from "./pending.ts";
import "./jobs.css";

const POLL_MS = 1000;
const NO_JOBS = (
  <Empty icon="clock" title="No jobs yet">
    A job trains on the server, and goes on after this tab closes.
  </Empty>
);

export interface JobsNeeds {
  workspace: Workspace;
  transfers: Transfers;
  runs: Runs;
}

export function JobsDialog({ workspace, transfers, runs, close }: JobsNeeds & { close(): void }) {
  const [shown, setShown] = useState<"new" | "list" | Job>(() =>
    runs.state.alive.peek() && pendingJobs().length === 0 ? "new" : "list",
  );
  const pages = usePages();
  const subject = shown === "new" ? undefined : pages.query;
  const load = () => (pages.passed.length > 0 ? listJobs(pages.query) : loadNewest(pages.query));
  const { answer: jobs, fault, refresh } = usePolling(subject, load, POLL_MS, retryMs);
  const rows = jobs?.map((job) => ({
    key: job.id,
    title: titleOf(job),
    detail: `${progressOf(job)} · ${dateOf(job.created)}`,
    choose: () => setShown(job),
  }));

  function showSent(job: Job): void {
    addPendingJob(job.id);
    pages.turn([]);
    setShown(job);
  }

  return (
    <Sheet title="Jobs" onClose={close}>
      <div class="segmented">
        <button type="button" aria-pressed={shown === "new"} onClick={() => setShown("new")}>
          New job
        </button>
        <button type="button" aria-pressed={shown !== "new"} onClick={() => setShown("list")}>
          Your jobs
        </button>
      </div>
      {shown === "new" ? (
        <NewJob runs={runs} title={workspace.state.project.value?.name} onSent={showSent} />
      ) : (
        <Fault text={fault} />
      )}
      {shown === "list" && rows && <Listing label="Your jobs" rows={rows} empty={NO_JOBS} />}
      {shown === "list" && jobs && <Pager pages={pages} shown={jobs} />}
      {typeof shown === "object" && (
        <JobDetails
          job={jobs?.find(({ id }) => id === shown.id) ?? shown}
          workspace={workspace}
          transfers={transfers}
          onChanged={refresh}
          onDeleted={() => setShown("list")}
        />
      )}
    </Sheet>
  );
}

/** The server's list. A job that the user sees ended, or gone, is no longer pending. */
async function loadNewest(query: string): Promise<Job[]> {
  const pending = pendingJobs();
  const jobs = await listJobs(query);
  for (const id of pending) if (jobs.find((job) => job.id === id)?.ended !== null) removePendingJob(id);
  return jobs;
}

function retryMs(error: unknown): number | undefined {
  return error instanceof ServerError && error.subject === "token" ? undefined : 3 * POLL_MS;
}
