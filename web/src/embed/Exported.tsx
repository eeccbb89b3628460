// What the pages of an exported site have in common. They need no server: a script has left their data on `window`.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { fromBase64 } from "../lib/bytes.ts";
import { messageOf } from "../lib/errors.ts";
import { Player } from "../replay/player.ts";
import { readRecording } from "../replay/read.ts";
import { Scrubber } from "../replay/Scrubber.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Caveats, Failure, mount, Replay, Switch, Viewer } from "./Viewer.tsx";

interface Site {
  title: string;
  /** In base64. */
  recording?: string | undefined;
  notebook?: ComponentChildren;
}

function Exported({ title, player, notebook }: Site & { player: Player | undefined }) {
  const [plays, setPlays] = useState(!notebook);
  const link = (
    <a class="button quiet small" href="project.zip" download>
      <Icon name="download" />
      Download the code
    </a>
  );
  const bar = player && (
    <>
      {plays && <Scrubber player={player} />}
      {notebook && <Switch plays={plays} setPlays={setPlays} />}
      {plays && <Caveats player={player} ifTried="This is a recording, which cannot answer." />}
    </>
  );
  return (
    <Viewer title={title} link={link} bar={bar}>
      {plays && player ? <Replay player={player} /> : notebook}
    </Viewer>
  );
}

/** `read` throws if the data is missing. */
export async function showSite(read: () => Site): Promise<void> {
  try {
    const site = read();
    document.title = site.title;
    const player = site.recording
      ? new Player(await readRecording(new Blob([fromBase64(site.recording)])))
      : undefined;
    mount(<Exported {...site} player={player} />);
  } catch (error) {
    mount(<Failure text={messageOf(error)} />);
  }
}
