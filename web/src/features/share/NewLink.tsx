// The form that says what a link would make public. Nothing is stored until its button is pressed.

import { useEffect, useMemo, useState } from "preact/hooks";
import { ServerError } from "../../api/client.ts";
import { toBase64 } from "../../lib/bytes.ts";
import { counted, named } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { contentsOf, isTooLargeToSend, largestOf, withNotebooksAsText } from "../../projects/contents.ts";
import { TooLargeToSend } from "../../projects/files/TooLargeToSend.tsx";
import { isNotebook } from "../../projects/paths.ts";
import { fileAt, type Project, sizeOf, totalSize } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import type { WorkspaceState } from "../../projects/state.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import { editsSince, type Recorder, Tape } from "../../replay/recorder.ts";
import { clock } from "../../replay/Scrubber.tsx";
import type { RunState } from "../../run/state.ts";
import type { Stage } from "../../stage/stage.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Check, InputField, SelectField } from "../../ui/fields.tsx";
import { notebookOf } from "./address.ts";
import { ControlsChoice, offerOf } from "./ControlsChoice.tsx";
import { getLimits, type MadeLink, makeLink, type ShareLimits } from "./links.ts";
import { outputsOf, PLAYER_LIMITS, packRecording, type RecordingLimits } from "./packing.ts";
import { checkPreview, previewOf } from "./preview.ts";
import { runsToShare } from "./runs.ts";
import { downloadSite } from "./site.ts";
import { TickedRuns } from "./TickedRuns.tsx";
import { UnstoredLink } from "./UnstoredLink.tsx";
import "./share.css";

const PREVIEW_SECONDS = 3;
const NO_ACCESS =
  "This server stores links only for people whom its owner has let in. A link that stores nothing works for anyone.";

export interface ShareNeeds {
  workspace: WorkspaceState;
  run: RunState;
  stage: Stage;
  recorder: Recorder;
}

interface Props extends ShareNeeds {
  project: Project;
  canPin: boolean;
  onMade(link: MadeLink): void;
}

export function NewLink({ workspace, run, stage, recorder, project, canPin, onMade }: Props) {
  const latest = recorder.tape.value;
  const tape = latest?.isEmpty ? undefined : latest;
  const outputs = outputsOf(latest, project).filter((file) => !isTooLargeToSend(file));
  const edits = tape ? editsSince(tape, project) : [];

  const [choices, setChoices] = useState({
    title: project.name,
    description: "",
    open: workspace.activeFile?.path ?? project.entry,
    withControls: undefined as boolean | undefined,
    withRun: edits.length === 0,
    // A file that was there before the run may be one that the script needs.
    withOutputs: outputs.some(({ path }) => fileAt(latest?.project ?? null, path)),
    withTicked: undefined as boolean | undefined,
    withPreview: true,
    pinned: false,
  });
  const choose = (change: Partial<typeof choices>) => setChoices((old) => ({ ...old, ...change }));
  const [limits, setLimits] = useState<ShareLimits>();
  useEffect(() => void getLimits().then(setLimits, () => {}), []);
  const preview = usePreview(stage, project, notebookOf(project.entry, choices.open), [
    choices.open,
    run.phase.value,
    Math.floor((tape?.seconds.value ?? 0) / PREVIEW_SECONDS),
  ]);
  const { attempt, isBusy, fault } = useTask();

  const name = choices.title.replace(/[\p{Cc}\p{Cs}]/gu, " ").trim() || project.entry;
  const shared = useMemo(() => {
    const isChosen = (file: ProjectFile) => choices.withOutputs || !outputs.includes(file);
    const files = project.files.filter((file) => isChosen(file) && !isTooLargeToSend(file));
    return { ...project, name, files };
  }, [project, name, choices.withOutputs]);
  // An embed shows a recording first, unless its link opens a notebook by name.
  const isNamed = choices.open !== project.entry || isNotebook(choices.open);
  const open = isNamed && fileAt(shared, choices.open) ? choices.open : null;
  const notebook = notebookOf(project.entry, open);
  const offer = offerOf(stage.controls, choices.withRun ? tape : undefined);
  const withControls = choices.withControls ?? !offer.areLater;
  const controls = { ...offer.recorded, ...(withControls && offer.optional) };
  const runs = runsToShare(stage.charts);
  const ticked = runs.filter((each) => each !== stage.charts.present);
  const isWanted = choices.withTicked ?? (!tape || choices.withRun || ticked.some(({ tick }) => tick));
  const withTicked = isWanted && ticked.length > 0;
  // With no run to play, a recording is only the ticked runs' charts.
  const recorded =
    (choices.withRun && tape) || (withTicked ? new Tape(project, stage.painter.canvas) : undefined);

  async function pack(within: RecordingLimits) {
    const checked = await withNotebooksAsText(shared);
    const facts = { backend: run.backend.value, edited: edits.length > 0 };
    const chosen = runs.filter((each) => withTicked || !ticked.includes(each));
    await Promise.all(chosen.map((each) => stage.charts.runs.keeper?.load(each)));
    const missing = chosen.find(({ lines }) => !lines);
    if (missing) throw new Error(`The charts of “${missing.title}” cannot be had. Untick it, or try later.`);
    return { checked, recording: recorded && (await packRecording(recorded, chosen, shared, facts, within)) };
  }

  async function create(): Promise<void> {
    const allowed = limits ?? (await getLimits());
    if (totalSize(shared.files) > allowed.file_bytes) {
      const sizes = [totalSize(shared.files), allowed.file_bytes].map(sizeText);
      throw new Error(
        `The files come to ${sizes[0]}, and a link on this server holds up to ${sizes[1]}. ${largestOf(shared.files)}`,
      );
    }
    const { checked, recording } = await pack(allowed);
    const fields = { ...(await contentsOf(checked)), description: choices.description, open, controls };
    checkHasNoToken(fields);
    if (choices.withPreview) checkPreview(stage, latest);
    const png = choices.withPreview ? await preview?.png.arrayBuffer() : undefined;
    const link = await makeLink({
      ...fields,
      pinned: choices.pinned,
      preview: png ? { base64: toBase64(new Uint8Array(png)) } : null,
      recording: recording ? { version: recording.version, base64: toBase64(recording.packed) } : null,
    }).catch((error) => {
      throw error instanceof ServerError && error.subject === "token" ? new Error(NO_ACCESS) : error;
    });
    onMade(link);
  }

  async function exportSite(): Promise<void> {
    const { checked, recording } = await pack(PLAYER_LIMITS);
    checkHasNoToken(await contentsOf(checked));
    await downloadSite(checked, recording?.packed, notebook);
  }

  return (
    <>
      <div class="new-link">
        <div class="stack">
          <div class="link-preview" data-included={choices.withPreview}>
            {preview && <img src={preview.url} alt="What chat apps will show" />}
          </div>
          <InputField
            label="Title"
            value={choices.title}
            maxLength={200}
            onInput={(event) => choose({ title: event.currentTarget.value })}
          />
          <InputField
            label="Description"
            value={choices.description}
            maxLength={1000}
            placeholder="Optional"
            onInput={(event) => choose({ description: event.currentTarget.value })}
          />
          <SelectField
            label="File to open"
            value={open ?? project.entry}
            options={shared.files.map(({ path }) => path)}
            onChange={(path) => choose({ open: path })}
          />
        </div>
        <div class="stack">
          <h3>Anyone with the link will see</h3>
          <details class="link-files">
            <summary>
              {counted(shared.files.length, "file")}, {sizeText(totalSize(shared.files))}
              {shared.args.length > 0 && ", and the script's arguments"}
              <small class="clipped">{named(shared.files.map(({ path }) => path))}</small>
            </summary>
            <ul>
              {shared.files.map((file) => (
                <li key={file.path}>
                  {file.path} <span class="faint">{sizeText(sizeOf(file))}</span>
                </li>
              ))}
            </ul>
          </details>
          <TooLargeToSend project={project} />
          {notebook && <small>A notebook goes with all its outputs, and shows them with no Python.</small>}
          {(tape || !notebook) && (
            <Check
              label="The recorded run"
              checked={choices.withRun}
              disabled={!tape}
              onChange={(withRun) => choose({ withRun })}
            >
              {tape
                ? `${clock(tape.duration)} of canvas, controls, charts, figures and console${tape.byHand ? ", with what you ran by hand" : ""}. It plays at once, with no Python.`
                : "Run the project first, and its link can play that run at once."}
            </Check>
          )}
          {edits.length > 0 && (
            <p class="callout">
              You have changed {named(edits)} since this run began. Run again to record the present code. If
              you include this run, readers are told that the code differs.
            </p>
          )}
          {ticked.length > 0 && (
            <TickedRuns runs={runs} checked={withTicked} onChange={(withTicked) => choose({ withTicked })} />
          )}
          {outputs.length > 0 && (
            <Check
              label="The files that it wrote"
              checked={choices.withOutputs}
              onChange={(withOutputs) => choose({ withOutputs })}
            >
              {named(outputs.map(({ path }) => path))} ({sizeText(totalSize(outputs))})
            </Check>
          )}
          <ControlsChoice
            offer={offer}
            checked={withControls}
            onChange={(withControls) => choose({ withControls })}
          />
          <Check
            label="The preview picture"
            checked={choices.withPreview}
            onChange={(withPreview) => choose({ withPreview })}
          />
          <h3>How long</h3>
          <small>
            {limits?.days
              ? `It is kept for ${counted(limits.days, "day")}, unless the server's owner pins it. You can delete it at any time.`
              : limits && "It is kept until you delete it."}
          </small>
          {canPin && limits?.days && (
            <Check
              label="Pin against expiry"
              checked={choices.pinned}
              onChange={(pinned) => choose({ pinned })}
            />
          )}
        </div>
      </div>
      <Fault text={fault} />
      <div class="actions">
        {(recorded || notebook) && (
          <Button class="quiet" icon="download" disabled={isBusy} onClick={() => attempt(exportSite)}>
            Export as static files
          </Button>
        )}
        <Button class="primary" icon="link" disabled={isBusy} onClick={() => attempt(create)}>
          {isBusy ? "Working…" : "Store and make a link"}
        </Button>
      </div>
      <UnstoredLink
        project={shared}
        view={{ file: open, controls: choices.withControls === false ? controls : stage.controls.values() }}
      />
    </>
  );
}

/** It is drawn again with each change of `moment`, and so follows a run that is going on. */
function usePreview(
  stage: Stage,
  project: Project,
  notebook: string | undefined,
  moment: unknown[],
): { png: Blob; url: string } | undefined {
  const [preview, setPreview] = useState<{ png: Blob; url: string }>();
  useEffect(() => {
    previewOf(stage, project, notebook).then(
      (png) => setPreview({ png, url: URL.createObjectURL(png) }),
      () => setPreview(undefined),
    );
  }, moment);
  useEffect(() => () => preview && URL.revokeObjectURL(preview.url), [preview]);
  return preview;
}
