import type { ReadonlySignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { SavePhase } from "../../projects/state.ts";
import { departureNote } from "../../replay/controls.ts";
import type { Player } from "../../replay/player.ts";
import { caveatsOf, Scrubber } from "../../replay/Scrubber.tsx";
import type { RunState } from "../../run/state.ts";
import { StagePane } from "../../stage/StagePane.tsx";
import { Button } from "../../ui/Button.tsx";
import { Icon } from "../../ui/Icon.tsx";
import type { Notices } from "../../ui/notices.ts";
import type { LinkView } from "./address.ts";

export interface LiveProps {
  description: string;
  state: RunState;
  notices: Notices;
  run(): void;
  download(): void;
}

interface Props extends LiveProps {
  player: Player;
  linked: LinkView["controls"];
  save: ReadonlySignal<SavePhase>;
}

export function ReplayPane({ player, linked, description, state, save, notices, run, download }: Props) {
  const isStarting = state.isActive;
  const { written, backend } = player.recording;
  const departure = departureNote(player, linked);
  const facts = [
    backend ? `Recorded with ${backend}.` : "A recorded run.",
    save.value === "unedited" ? "" : "You have changed your copy, and this shows the original.",
    ...caveatsOf(player.recording),
    written.length > 0 ? `The project has what it wrote: ${written.join(", ")}.` : "",
  ];
  return (
    <div class="replay-pane">
      <StagePane stage={player.stage} isLive={false}>
        <Icon name="chart" />
        <p>Nothing is drawn here. What the run printed is in the console.</p>
      </StagePane>
      <div class="replay-bar">
        <Scrubber player={player} />
        <Button class="primary" data-testid="go-live" disabled={isStarting} onClick={run}>
          {isStarting ? "Starting…" : "Run it live"}
        </Button>
        {departure && (
          <p class="replay-note" role="status">
            {departure}
          </p>
        )}
        <Refusal state={state} notices={notices} download={download}>
          <Note player={player} text={[description, ...facts].filter(Boolean).join(" ")} />
        </Refusal>
      </div>
    </div>
  );
}

/** Takes its children's place when the server would not run the project for this reader. */
export function Refusal({
  state,
  notices,
  download,
  children,
}: Pick<LiveProps, "state" | "notices" | "download"> & { children?: ComponentChildren }) {
  if (state.isActive || !notices.all.value.some(({ subject }) => subject === "token")) return children;
  return (
    <p class="replay-note" role="alert">
      This server runs code only for people whom its owner has let in, and a shared link gives no such right.
      Ask the owner for access, or{" "}
      <button type="button" onClick={download}>
        download the project
      </button>{" "}
      and open it in a Torchyard of your own.
    </p>
  );
}

function Note({ player, text }: { player: Player; text: string }) {
  return (
    <p class="replay-note" title={text} data-testid="replay-note">
      {player.wasTried.value
        ? "A recording cannot answer. Run it live, and the controls keep your values."
        : text}
    </p>
  );
}

export function WaitingPane() {
  return (
    <div class="replay-pane">
      <div class="empty" role="status">
        <span class="spinner" />
        Fetching the recording…
      </div>
    </div>
  );
}
