// Turns one of the run's prepared steps into a job. The sandbox has no token: the page sends it, on a click.

import { useEffect, useState } from "preact/hooks";
import { saveFile } from "../../lib/download.ts";
import { counted } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { Runs } from "../../run/runs.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { CopyField, Field, InputField } from "../../ui/fields.tsx";
import { type Job, submitJob } from "./api.ts";
import { commandFor, type JobRequest, listSteps, type PreparedStep, requestFor } from "./steps.ts";

/** The same as in the server's wire/jobs.py. */
const MAX_STEPS = 1_000_000;

interface Props {
  runs: Runs;
  title: string | undefined;
  onSent(job: Job): void;
}

export function NewJob({ runs, title, onSent }: Props) {
  const { state } = runs;
  const [steps, setSteps] = useState<PreparedStep[]>();
  const [request, setRequest] = useState<JobRequest>();
  const { attempt, isBusy, fault } = useTask();
  useEffect(() => {
    setSteps(undefined);
    if (state.alive.value) void attempt(async () => setSteps(await listSteps(runs)));
  }, [state.alive.value]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const step = steps?.[Number(form.get("step"))];
    const isSent = event.submitter?.getAttribute("value") !== "copy";
    if (!step) return;
    void attempt(async () => {
      const made = await requestFor(runs, step, Number(form.get("steps")), String(form.get("title")));
      if (isSent) onSent(await submitJob(made));
      else setRequest(made);
    });
  }

  const isHeldUp = isBusy && state.work.value.length > 1 && !state.hasFrames.value && !state.paused.value;
  const status = (
    <>
      {isHeldUp && (
        <p class="callout job-waiting" role="status">
          The script is busy, and will answer when it ends or is paused.
          <Button class="small" onClick={() => runs.pause()}>
            Pause it
          </Button>
        </p>
      )}
      <Fault text={fault} />
    </>
  );
  if (state.alive.value && !steps) return isHeldUp || fault ? status : <p class="empty">Asking the run…</p>;
  if (!steps?.length) {
    return (
      <Empty icon="clock" title="No prepared step to send">
        Run a script that keeps one, as in <code>step = torch.compile(train).prepare(x, y)</code>.
      </Empty>
    );
  }

  return (
    <form class="stack sheet-details" onSubmit={submit} onInput={() => setRequest(undefined)}>
      <p>
        A job repeats a prepared step on the server, from the present weights and optimizer state. It goes on
        after this tab closes, and leaves your run as it is. It runs no Python, so the learning rate and the
        controls stay as they are now, and no scheduler is stepped.
      </p>
      <div class="new-job">
        <Field label="Prepared step">
          <select name="step">
            {steps.map(({ key, name, operations, trained }, index) => (
              <option key={key} value={index}>
                {name}: {counted(operations, "operation")}, {counted(trained, "weight")} trained
              </option>
            ))}
          </select>
        </Field>
        <InputField label="Title" name="title" maxLength={200} defaultValue={title} />
        <InputField
          label="Steps"
          name="steps"
          type="number"
          min={1}
          max={MAX_STEPS}
          step={1}
          defaultValue="10000"
          required
        />
      </div>
      {status}
      <div class="actions">
        <Button type="submit" class="primary" icon="upload" disabled={isBusy}>
          Send as a job
        </Button>
        <Button type="submit" value="copy" icon="code" disabled={isBusy}>
          Show as a request
        </Button>
      </div>
      {request && <Command request={request} />}
    </form>
  );
}

function Command({ request }: { request: JobRequest }) {
  const { command, needsFiles } = commandFor(request);
  const files = { "job.json": new Blob([request.json]), "job.safetensors": new Blob([request.safetensors]) };
  return (
    <>
      <CopyField label="The request, for a shell in which TOKEN is set" text={command} rows={4} />
      {needsFiles && (
        <div class="actions">
          <small class="spacer">It sends these two files:</small>
          {Object.entries(files).map(([name, content]) => (
            <Button key={name} icon="download" onClick={() => saveFile(name, content)}>
              {name} <span class="faint">{sizeText(content.size)}</span>
            </Button>
          ))}
        </div>
      )}
    </>
  );
}
