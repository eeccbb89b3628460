import { useEffect, useMemo, useState } from "preact/hooks";
import { saveFile } from "../../lib/download.ts";
import { brief } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { fromFile } from "../../projects/incoming.ts";
import { fileAt } from "../../projects/project.ts";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { ChartPane } from "../../stage/charts/Charts.tsx";
import { ChartSet } from "../../stage/charts/model.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { CopyField } from "../../ui/fields.tsx";
import { deleteJob, followLosses, getWeights, type Job, lossOf, stopJob } from "./api.ts";
import { usageOf } from "./usage.ts";

const STATES = {
  queued: "Queued",
  running: "Running",
  finished: "Finished",
  failed: "Failed",
  stopped: "Stopped",
};

interface Props {
  job: Job;
  workspace: Workspace;
  transfers: Transfers;
  onChanged(): void;
  onDeleted(): void;
}

export function JobDetails({ job, workspace, transfers, onChanged, onDeleted }: Props) {
  const { attempt, isBusy, fault } = useTask();
  const [remark, setRemark] = useState("");
  const [added, setAdded] = useState<{ path: string; usage: string }>();
  const charts = useMemo(() => new ChartSet(setRemark), [job.id]);
  useEffect(() => {
    const following = new AbortController();
    void followLosses(job.id, following.signal, (start, losses) => {
      const points = Float64Array.from(losses.flatMap((loss, index) => [start + index + 1, loss]));
      charts.receive({ series: [{ name: "loss", source: "", points }] });
    });
    return () => following.abort();
  }, [job.id, charts]);

  async function addWeights(): Promise<void> {
    const weights = await getWeights(job.id);
    let path = "weights.safetensors";
    for (let count = 2; fileAt(workspace.project, path); count++) path = `weights-${count}.safetensors`;
    await transfers.place(fromFile(new File([weights], path)));
    setAdded({ path, usage: await usageOf(weights, path) });
  }

  async function remove(): Promise<void> {
    if (!confirm(`Delete “${titleOf(job)}”, with its losses and weights?`)) return;
    await deleteJob(job.id);
    onDeleted();
  }

  const act = (work: () => Promise<void>) => () => attempt(() => work().then(onChanged));
  const hasWeights = job.state === "finished" || job.checkpoint_step > 0;
  const isPartial = hasWeights && job.state !== "finished";
  return (
    <div class="stack sheet-details">
      <div class="listed">
        <strong class="clipped">{titleOf(job)}</strong>
        <small data-testid="job-progress">
          {progressOf(job)}
          {isPartial && ` · weights as of step ${job.checkpoint_step.toLocaleString("en")}`}
        </small>
      </div>
      <progress class="job-progress" aria-label="Steps done" value={job.step} max={job.steps} />
      <ChartPane key={job.id} charts={charts} height={300} />
      {(job.stalled || remark) && (
        <p class="callout" role="status">
          {job.stalled || remark}
        </p>
      )}
      {added && (
        <div role="status">
          <CopyField label={`Added ${added.path}. To use it:`} text={added.usage} rows={4} />
        </div>
      )}
      <Fault text={fault || job.error?.message || ""} />
      <div class="actions">
        <Button
          class="danger"
          icon={job.ended ? "trash" : "stop"}
          disabled={isBusy}
          onClick={act(job.ended ? remove : () => stopJob(job.id))}
        >
          {job.ended ? "Delete" : "Cancel the job"}
        </Button>
        <span class="spacer" />
        <Button icon="plus" disabled={isBusy || !hasWeights} onClick={act(addWeights)}>
          Add weights to the project
        </Button>
        <Button
          icon="download"
          disabled={isBusy || !hasWeights}
          onClick={act(async () => saveFile("weights.safetensors", await getWeights(job.id)))}
        >
          Download weights
        </Button>
      </div>
    </div>
  );
}

export function titleOf({ title, id }: Job): string {
  return title || `Job ${id.slice(0, 8)}`;
}

export function progressOf({ state, step, steps, loss }: Job): string {
  const done = `${step.toLocaleString("en")} of ${steps.toLocaleString("en")} steps`;
  return [STATES[state], done, loss !== null && `loss ${brief(lossOf(loss))}`].filter(Boolean).join(" · ");
}
