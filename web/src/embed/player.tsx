// The script of an exported recording. It needs no server: recording.js has left its data on `window`.

import { fromBase64 } from "../lib/bytes.ts";
import { messageOf } from "../lib/errors.ts";
import { Player } from "../replay/player.ts";
import { readRecording } from "../replay/read.ts";
import { Scrubber } from "../replay/Scrubber.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Caveats, Failure, mount, Replay, Viewer } from "./Viewer.tsx";

declare const torchyardReplay: { title: string; recording: string } | undefined;

async function open(): Promise<void> {
  if (typeof torchyardReplay === "undefined")
    throw new Error("recording.js is missing. Unpack the whole zip.");
  const { title, recording } = torchyardReplay;
  document.title = title;
  const player = new Player(await readRecording(new Blob([fromBase64(recording)])));
  const link = (
    <a class="button quiet small" href="project.zip" download>
      <Icon name="download" />
      Download the code
    </a>
  );
  const bar = (
    <>
      <Scrubber player={player} />
      <Caveats player={player} ifTried="This is a recording, which cannot answer." />
    </>
  );
  mount(
    <Viewer title={title} link={link} bar={bar}>
      <Replay player={player} />
    </Viewer>,
  );
}

open().catch((error) => mount(<Failure text={messageOf(error)} />));
