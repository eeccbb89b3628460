// `/embed/{id}`: a share in someone else's page. All that running needs is loaded only on the reader's click.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { notebookOf, queryOf, sharedId, viewInAddress } from "../features/share/address.ts";
import {
  getRecording,
  getShare,
  getSummary,
  previewUrl,
  type ShareSummary,
  shareUrl,
} from "../features/share/api.ts";
import { messageOf } from "../lib/errors.ts";
import { useTask } from "../lib/task.ts";
import { departureNote, liveValues } from "../replay/controls.ts";
import { Player } from "../replay/player.ts";
import { readRecording } from "../replay/read.ts";
import { Scrubber } from "../replay/Scrubber.tsx";
import { Button } from "../ui/Button.tsx";
import { Icon } from "../ui/Icon.tsx";
import type { Live } from "./live.tsx";
import { Caveats, Failure, isBare, mount, Replay, Switch, Viewer } from "./Viewer.tsx";

interface Props {
  share: ShareSummary;
  player: Player | undefined;
  /** Why there is no player, if there should be one. */
  fault: string;
  notebook: { path: string; view: ComponentChildren } | undefined;
}

function Embed({ share, player, fault, notebook }: Props) {
  const [wantsRecording, setPlays] = useState(viewInAddress(share).file !== notebook?.path);
  const playing = wantsRecording ? player : undefined;
  const [live, setLive] = useState<Live>();
  const [note, setNote] = useState(fault);
  const [refusal, setRefusal] = useState("");
  const starting = useTask();
  const linked = viewInAddress(share).controls;
  const page = shareUrl(share.id) + queryOf(viewInAddress());

  async function goLive(): Promise<void> {
    setNote("");
    setRefusal("");
    player?.pause();
    const controls = player ? liveValues(player, linked) : linked;
    const { startLive } = await import("./live.tsx").catch(() => {
      throw new Error("The server cannot be reached. Reload this page to try again.");
    });
    const leaving = (tell: (why: string) => void) => (why: string) => {
      setLive(undefined);
      tell(why);
    };
    const exits = { onLeave: leaving(setNote), onRefusal: leaving(setRefusal) };
    setLive(await startLive(share.id, notebook?.path, controls, exits));
  }

  const title = share.title.trim() || share.entry;
  const link = (
    <a class="button quiet small" href={page} target="_blank" rel="noopener">
      <Icon name="code" />
      Open in Torchyard
    </a>
  );
  if (live?.isAdmitted.value)
    return <live.View title={title} link={link} hasRecording={player !== undefined} />;

  const alarm = starting.fault || refusal;
  const notes = [note, player && departureNote(player, linked)].filter(Boolean).join(" ");
  const bar = live ? (
    <live.Progress />
  ) : (
    <>
      {playing ? <Scrubber player={playing} /> : <span class="spacer" />}
      {player && notebook && <Switch plays={wantsRecording} setPlays={setPlays} />}
      <Button
        class="primary"
        data-testid="go-live"
        disabled={starting.isBusy}
        onClick={() => starting.attempt(goLive)}
      >
        {starting.isBusy ? "Starting…" : "Run it live"}
      </Button>
      {alarm && (
        <p class="replay-note" role="alert">
          {alarm}{" "}
          <a href={page} target="_blank" rel="noopener">
            Open it on its own page to run it, or to get access
          </a>
        </p>
      )}
      {notes && (
        <p class="replay-note" role="status">
          {notes}
        </p>
      )}
      {playing && !alarm && (
        <Caveats player={playing} ifTried="A recording cannot answer. Run it live to see what that does." />
      )}
    </>
  );
  return (
    <Viewer title={title} link={link} bar={bar}>
      {playing ? (
        <Replay player={playing} />
      ) : notebook ? (
        notebook.view
      ) : (
        <div class="embed-poster">
          {share.preview ? <img src={previewUrl(share.id)} alt="" /> : <p>{share.description || title}</p>}
        </div>
      )}
    </Viewer>
  );
}

async function notebookIn(share: ShareSummary): Promise<Props["notebook"]> {
  const path = notebookOf(share.entry, viewInAddress(share).file);
  if (!path || (isBare && share.recording)) return undefined;
  const [{ SharedNotebook }, { files }] = await Promise.all([
    import("./SharedNotebook.tsx"),
    getShare(share.id),
  ]);
  return { path, view: <SharedNotebook path={path} files={files} /> };
}

async function open(id: string): Promise<void> {
  const share = await getSummary(id);
  const notebook = await notebookIn(share);
  const show = (player: Player | undefined, fault = "") =>
    mount(<Embed {...{ share, player, fault, notebook }} />);
  try {
    show(share.recording ? new Player(await readRecording(await getRecording(id))) : undefined);
  } catch (error) {
    show(undefined, messageOf(error));
  }
}

open(sharedId() ?? "").catch((error) => mount(<Failure text={messageOf(error)} />));
