import { useEffect, useState } from "preact/hooks";
import { ask, type MyLesson } from "../../api/client.ts";
import { counted, dateOf, named } from "../../lib/format.ts";
import { readStored, removeStored, writeStored } from "../../lib/storage.ts";
import { useTask } from "../../lib/task.ts";
import { isNotebook } from "../../projects/paths.ts";
import type { Project } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import type * as Rest from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Field, Submit } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { Icon } from "../../ui/Icon.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { MAX_CHARS } from "./api.ts";
import { type Classroom, copyId } from "./classroom.ts";
import { chosenFiles, FileChoice } from "./FileChoice.tsx";
import { LastHandIn, noteHandedInHere } from "./LastHandIn.tsx";
import { type Gathered, gather, type LastRun } from "./results.ts";

interface Props {
  lesson: MyLesson;
  project: Project;
  lastRun: LastRun;
  classroom: Classroom;
}

export function HandInDialog({ lesson, project, lastRun, classroom }: Props) {
  const { isBusy, fault, attempt } = useTask();
  const [gathered, setGathered] = useState<Gathered>();
  const [leftOut, setLeftOut] = useState<string[]>([]);
  const [receipt, setReceipt] = useState<{ created: string }>();
  const draft = `note.${copyId(lesson.id, classroom.me?.id ?? "")}`;
  const notebooks = project.files
    .map(({ path }) => path)
    .filter((path) => isNotebook(path) && !leftOut.includes(path));
  const close = () => classroom.show(undefined);
  useEffect(() => void attempt(async () => setGathered(await gather(lastRun, project))), []);
  useEffect(classroom.refresh, []); // to hear of a hand-in from elsewhere

  async function send(note: string): Promise<void> {
    classroom.workspace.drafts.flush(); // the outputs of a cell that is still running
    const latest = classroom.workspace.project;
    const work = {
      ...(await chosenFiles(latest, leftOut)),
      ...(await gather(lastRun, latest)).results,
      note,
    };
    checkHasNoToken(work);
    lastRun.recorder.tape.value?.canvasWatch.check();
    const taken = await ask<Rest.Receipt>("POST", `lessons/${lesson.id}/hand-in`, work);
    removeStored("localStorage", draft);
    noteHandedInHere(lesson.id, taken.number);
    setReceipt(taken);
    await classroom.session.identify().catch(() => {}); // the work is in, even if the bar does not hear of it
  }

  return (
    <Modal title={`Hand in: ${lesson.title}`} class="narrow classroom" onClose={close}>
      {receipt ? (
        <div class="modal-body empty" role="status">
          <Icon name="check" />
          <strong>Handed in</strong>
          <p>
            As {lesson.name}, on {dateOf(receipt.created)}. You can go on working, and hand in again.
          </p>
          <Button onClick={close}>Done</Button>
        </div>
      ) : (
        <form
          class="modal-body stack"
          data-draft
          onSubmit={withFields((field) => attempt(() => send(field("note"))))}
        >
          <Field label={`A note for your teacher, from ${lesson.name}`}>
            <textarea
              name="note"
              rows={4}
              maxLength={MAX_CHARS.prose}
              defaultValue={readStored<string>("localStorage", draft) ?? ""}
              onInput={(event) => writeStored("localStorage", draft, event.currentTarget.value)}
              autofocus
            />
          </Field>
          <FileChoice project={project} leftOut={leftOut} setLeftOut={setLeftOut} />
          {gathered && <WhatGoes {...gathered} notebooks={notebooks} />}
          <LastHandIn lesson={lesson} project={project} classroom={classroom} />
          {!classroom.isOpen(lesson) && (
            <p class="callout">
              The open project is not your copy of the exercise. It is “{project.name}” that will be sent.
            </p>
          )}
          {lesson.closed && !fault && <p class="callout">Your teacher has closed this lesson to hand-ins.</p>}
          <Fault text={fault} />
          <Submit verb={lesson.hand_in ? "Hand in again" : "Hand in"} disabled={isBusy} cancel={close} />
        </form>
      )}
    </Modal>
  );
}

function WhatGoes({
  results: { run, edited, charts, pictures },
  omissions,
  notebooks,
}: Gathered & { notebooks: string[] }) {
  if (notebooks.length > 0 && run !== "queued")
    return (
      <>
        <p class="faint">
          With the outputs that are in {named(notebooks)} now. {omissions.join(" ")}
        </p>
        {edited && <p class="callout">You have changed code since it ran, and your teacher will see that.</p>}
      </>
    );
  if (run === "queued")
    return (
      <p class="callout">
        Your run is still in the queue, so no results go with it. Wait for it to send them.
      </p>
    );
  if (run === "none")
    return (
      <p class="callout">
        Nothing has run since this was opened, so no charts go with it. Run first to send them.
      </p>
    );
  return (
    <>
      <p class="faint">
        With the last run's console, {counted(charts.length, "chart line")} and{" "}
        {counted(pictures.length, "picture")}. {omissions.join(" ")}
      </p>
      {edited && (
        <p class="callout">You have changed the code since that run, and your teacher will see that.</p>
      )}
    </>
  );
}
