import { useEffect, useState } from "preact/hooks";
import { ServerError } from "../../api/client.ts";
import type { ViewProps } from "../../app/view.ts";
import { messageOf } from "../../lib/errors.ts";
import { dateOf } from "../../lib/format.ts";
import { Fault } from "../../ui/fields.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { type Job, listJobs } from "./api.ts";
import { JobDetails, progressOf, titleOf } from "./JobDetails.tsx";
import { NewJob } from "./NewJob.tsx";
import { awaitedJobs, awaitJob, stopAwaiting } from "./pending.ts";
import "./jobs.css";

const LOOK_MS = 1000;

export function JobsDialog({ state, playground }: ViewProps) {
  const [shown, setShown] = useState<"new" | "list" | Job>(() =>
    state.alive && awaitedJobs().length === 0 ? "new" : "list",
  );
  const { jobs, fault, refresh } = useJobs(shown !== "new");

  function showSent(job: Job): void {
    awaitJob(job.id);
    setShown(job);
  }

  return (
    <Modal title="Jobs" class="sharing" onClose={() => playground.showDialog(null)}>
      <div class="modal-body stack">
        <div class="segmented">
          <button type="button" aria-pressed={shown === "new"} onClick={() => setShown("new")}>
            New job
          </button>
          <button type="button" aria-pressed={shown !== "new"} onClick={() => setShown("list")}>
            Your jobs
          </button>
        </div>
        {shown === "new" ? (
          <NewJob state={state} playground={playground} onSent={showSent} />
        ) : (
          <Fault text={fault} />
        )}
        {shown === "list" && jobs && <JobList jobs={jobs} onChosen={setShown} />}
        {typeof shown === "object" && (
          <JobDetails
            job={jobs?.find(({ id }) => id === shown.id) ?? shown}
            playground={playground}
            onChanged={refresh}
            onDeleted={() => setShown("list")}
          />
        )}
      </div>
    </Modal>
  );
}

function JobList({ jobs, onChosen }: { jobs: Job[]; onChosen(job: Job): void }) {
  if (jobs.length === 0) {
    return (
      <div class="empty">
        <Icon name="clock" />
        <strong>No jobs yet</strong>
        <p>A job trains on the server, and goes on after this tab closes.</p>
      </div>
    );
  }
  return (
    <ul class="listing" aria-label="Your jobs">
      {jobs.map((job) => (
        <li key={job.id}>
          <button type="button" onClick={() => onChosen(job)}>
            <strong class="clipped">{titleOf(job)}</strong>
            <small>
              {progressOf(job)} · {dateOf(job.created)}
            </small>
          </button>
        </li>
      ))}
    </ul>
  );
}

/** The server's list, looked at again and again while it `isWanted`. */
function useJobs(isWanted: boolean): { jobs: Job[] | undefined; fault: string; refresh(): void } {
  const [jobs, setJobs] = useState<Job[]>();
  const [fault, setFault] = useState("");
  const [round, setRound] = useState(0);
  const refresh = () => setRound((count) => count + 1);

  useEffect(() => {
    if (!isWanted) return;
    let isCurrent = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const awaited = awaitedJobs();
    listJobs().then(
      (listed) => {
        if (!isCurrent) return;
        for (const id of awaited) if (listed.find((job) => job.id === id)?.ended !== null) stopAwaiting(id);
        setJobs(listed);
        setFault("");
        timer = setTimeout(refresh, LOOK_MS);
      },
      (error) => {
        if (!isCurrent) return;
        setFault(messageOf(error));
        if (!(error instanceof ServerError && error.subject === "token"))
          timer = setTimeout(refresh, 3 * LOOK_MS);
      },
    );
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [isWanted, round]);
  return { jobs, fault, refresh };
}
