// "Your own data": previews a table, takes the user's choices, and opens a project that trains on it.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { bytesOfBlob } from "../../lib/bytes.ts";
import { messageOf } from "../../lib/errors.ts";
import { fromFile, type Incoming } from "../../projects/incoming.ts";
import { nameOf } from "../../projects/paths.ts";
import type { Project } from "../../projects/project.ts";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { sizeText } from "../../protocol/limits.ts";
import { Button } from "../../ui/Button.tsx";
import { chooseFiles } from "../../ui/chooseFiles.ts";
import { Fault } from "../../ui/Fault.tsx";
import { Icon } from "../../ui/Icon.tsx";
import { Modal } from "../../ui/Modal.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";
import { FormatFields, Questions, TaskFields } from "./Choices.tsx";
import { type Choices, MIN_ROWS } from "./plan.ts";
import type { Format } from "./reading.ts";
import { MAX_ROWS, MAX_TABLE_BYTES } from "./records.ts";
import type { Request } from "./source.ts";
import { TablePreview } from "./TablePreview.tsx";
import { usePreview } from "./usePreview.ts";
import "./tables.css";

export interface TableNeeds {
  workspace: Workspace;
  transfers: Transfers;
}

interface Props extends TableNeeds {
  file: Incoming | undefined;
  show(file: Incoming | undefined): void;
  close(): void;
}

/** The two ways to be done with a table. */
interface Exits {
  openProject(project: Project): void;
  addFile(): void;
}

export function TableDialog({ workspace, transfers, file, show, close }: Props) {
  function finish(task: () => Promise<void>): void {
    close();
    workspace.tasks.open(task);
  }

  if (file) {
    return (
      <Modal key="table" title={`Train on ${nameOf(file.path)}`} class="table-dialog" onClose={close}>
        <Loader
          file={file}
          openProject={(project) => finish(() => workspace.openNew(project))}
          addFile={() => finish(() => transfers.add([file], ""))}
        />
      </Modal>
    );
  }
  return (
    <Modal key="none" title="Train on your own data" class="narrow" onClose={close}>
      <div class="modal-body stack">
        <div class="empty drop-zone">
          <Icon name="table" />
          <strong>Drop a CSV or TSV file here</strong>
          <p>Preview it, pick the column to predict, and get a script that trains on it.</p>
          <Button
            class="primary"
            autofocus
            onClick={() =>
              chooseFiles(([chosen]) => show(chosen && fromFile(chosen)), {
                multiple: false,
                accept: ".csv,.tsv,.tab,.txt,.data",
              })
            }
          >
            Choose a file
          </Button>
        </div>
        <p class="faint">
          From {MIN_ROWS} to {MAX_ROWS.toLocaleString("en")} rows, up to {sizeText(MAX_TABLE_BYTES)}. The file
          is read in this browser. It then becomes part of the project, which is saved on the server if you
          are signed in.
        </p>
      </div>
    </Modal>
  );
}

function Loader({ file, ...exits }: Exits & { file: Incoming }) {
  const [loaded, setLoaded] = useState<{ file: Incoming; bytes?: Uint8Array<ArrayBuffer>; fault?: string }>();
  useEffect(() => {
    const tooLarge = `This file is ${sizeText(file.size)}, and a table can be up to ${sizeText(MAX_TABLE_BYTES)}.`;
    (file.size > MAX_TABLE_BYTES ? Promise.reject(tooLarge) : file.read().then(bytesOfBlob)).then(
      (bytes) => setLoaded({ file, bytes }),
      (error) => setLoaded({ file, fault: messageOf(error) }),
    );
  }, [file]);

  if (loaded?.file === file && loaded.bytes) return <Setup file={file} bytes={loaded.bytes} {...exits} />;
  return (
    <>
      <div class="modal-body">
        {loaded?.file === file ? (
          <Fault text={loaded.fault} />
        ) : (
          <ProgressBar label="Reading the table" fraction={null} />
        )}
      </div>
      <Foot addFile={exits.addFile} />
    </>
  );
}

function Setup({
  file,
  bytes,
  openProject,
  addFile,
}: Exits & { file: Incoming; bytes: Uint8Array<ArrayBuffer> }) {
  const [request, setRequest] = useState<Request>({ format: {}, choices: {} });
  const { last, fraction } = usePreview(bytes, request);
  const { format, choices } = request;
  const isBusy = last?.request !== request;
  // Under another format the columns may be others, so neither they nor the choices about them last.
  const preview = last?.request.format === format ? last.preview : undefined;
  const { plan, notes = [] } = preview ?? {};
  const choose = (changed: Choices) => setRequest({ format, choices: { ...choices, ...changed } });
  const { mark, exactSpelling, leftOut, kept } = choices;
  const changeFormat = (changed: Format) =>
    setRequest({ format: { ...format, ...changed }, choices: { mark, exactSpelling, leftOut, kept } });

  const project = isBusy ? undefined : preview?.project;
  useLayoutEffect(() => {
    if (project) openProject(project);
  }, [project]);
  const create = preview?.isReady && !isBusy ? () => setRequest({ ...request, path: file.path }) : undefined;
  const doing = request.path === undefined ? "Reading the table" : "Writing the script";
  return (
    <>
      <div class="modal-body stack">
        {!preview && <ProgressBar label={doing} fraction={fraction} />}
        {plan && <TaskFields plan={plan} choices={choices} choose={choose} />}
        <Fault text={preview?.fault} />
        {plan && <Questions plan={plan} choices={choices} choose={choose} />}
        {plan && <TablePreview plan={plan} choices={choices} choose={choose} />}
        {notes.length > 0 && (
          <ul class="notes" aria-label="Notes">
            {notes.map((note) => (
              <li key={note}>{note}</li>
            ))}
          </ul>
        )}
        {last && (
          <FormatFields
            format={preview?.format ?? { ...last.preview.format, ...format }}
            choices={choices}
            changeFormat={changeFormat}
            choose={choose}
          />
        )}
      </div>
      <Foot addFile={addFile} create={create} doing={preview && isBusy ? doing : undefined} />
    </>
  );
}

interface FootProps {
  addFile(): void;
  create?: () => void;
  /** What is being waited for, while the preview stays in view. */
  doing?: string;
}

function Foot({ addFile, create, doing }: FootProps) {
  return (
    <div class="actions modal-foot">
      {doing && <ProgressBar label={doing} fraction={null} />}
      <Button class="quiet" onClick={addFile}>
        Only add the file
      </Button>
      <Button class="primary" disabled={!create} onClick={create}>
        Write the script
      </Button>
    </div>
  );
}
