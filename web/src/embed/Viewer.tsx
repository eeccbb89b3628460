// What an embed shows, whether it plays a recording or runs: a stage, a console, and a bar beneath them.

import { computed, type ReadonlySignal } from "@preact/signals";
import { type ComponentChildren, render } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { usePaced } from "../lib/paced.ts";
import type { Player } from "../replay/player.ts";
import type { Recording } from "../replay/recording.ts";
import { caveatsOf } from "../replay/Scrubber.tsx";
import type { ConsoleLog } from "../stage/console.ts";
import { StagePane } from "../stage/StagePane.tsx";
import type { Stage } from "../stage/stage.ts";
import { Button } from "../ui/Button.tsx";
import { followTheme } from "../ui/theme.ts";
import "../ui/theme.css";
import "../ui/layout.css";
import "../ui/controls.css";
import "../stage/console.css";
import "./embed.css";

const options = new URLSearchParams(location.search);
/** Just the controls and the canvas. A run that draws nothing shows its panels instead, or else its console. */
export const isBare = options.get("view") === "canvas";

export function mount(page: ComponentChildren): void {
  const theme = options.get("theme");
  if (theme === "light" || theme === "dark") document.documentElement.dataset.theme = theme;
  else followTheme();
  const root = document.querySelector("main") ?? document.body.appendChild(document.createElement("main"));
  render(page, root);
}

interface ViewerProps {
  title: string;
  /** A link that leads to the code. */
  link: ComponentChildren;
  /** The bar's contents. */
  bar: ComponentChildren;
  children: ComponentChildren;
}

export function Viewer({ title, link, bar, children }: ViewerProps) {
  return (
    <div class="embed">
      {!isBare && (
        <header class="pane-head">
          <h1 class="clipped spacer">{title}</h1>
          {link}
        </header>
      )}
      <div class="embed-output">{children}</div>
      {bar && <div class="replay-bar">{bar}</div>}
    </div>
  );
}

/** Holds a notebook. */
export function Page({ children }: { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="embed-page" aria-label="Notebook" tabIndex={0}>
      {children}
    </section>
  );
}

/** Between a notebook and the recording of its run. */
export function Switch({ plays, setPlays }: { plays: boolean; setPlays(plays: boolean): void }) {
  return (
    <Button class="quiet" onClick={() => setPlays(!plays)}>
      {plays ? "Notebook" : "Recording"}
    </Button>
  );
}

interface ConsoleProps {
  source: ReadonlySignal<ConsoleLog>;
  /** Changes when the output stops, so that its end is shown without delay. */
  phase: ReadonlySignal<unknown>;
}

interface OutputProps extends ConsoleProps {
  stage: Stage;
  isLive: boolean;
  /** Tells what is yet to come, so that a bare view does not change its subject as it plays. */
  recording?: Recording;
}

export function Output({ stage, isLive, recording, ...console }: OutputProps) {
  const draws = stage.hasDrawing.value || Boolean(recording?.canvas.length);
  const hasPanels = stage.panels.length > 0;
  const willHavePanels = [recording?.series, recording?.figures, recording?.inspections].some(
    (all) => all?.length,
  );
  const hasText = useHasText(console.source) && !(isBare && (draws || hasPanels || willHavePanels));
  const isEmpty = !stage.hasDrawing.value && !stage.hasControls.value && !hasPanels;
  return (
    <>
      {!(isEmpty && hasText) && <StagePane stage={stage} isLive={isLive} withoutPanels={isBare && draws} />}
      {hasText && <Console {...console} />}
    </>
  );
}

export function useHasText(source: ConsoleProps["source"]): boolean {
  return useMemo(() => computed(() => source.value.blocks.length > 0), [source]).value;
}

export function Console({ source, phase }: ConsoleProps) {
  const log = usePaced(source, phase);
  const scroller = useRef<HTMLPreElement>(null);
  useEffect(() => scroller.current?.scrollTo(0, scroller.current.scrollHeight), [log]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <pre class="console" data-testid="console" role="log" aria-label="Output" tabIndex={0} ref={scroller}>
      {log.blocks.map(({ id, stream, text }) => (
        <span key={id} class={`from-${stream}`}>
          {text}
        </span>
      ))}
    </pre>
  );
}

/** It plays from when it first comes into view. */
export function Replay({ player }: { player: Player }) {
  useLayoutEffect(() => {
    const watcher = new IntersectionObserver((seen) => {
      if (!seen.at(-1)?.isIntersecting) return;
      watcher.disconnect();
      if (player.time.value === 0) player.open();
    });
    watcher.observe(document.body);
    return () => {
      watcher.disconnect();
      player.pause();
    };
  }, [player]);
  const { stage, recording } = player;
  return <Output {...{ stage, recording }} source={player.console} phase={player.isPlaying} isLive={false} />;
}

/** `ifTried` answers a reader who tries the recording's controls. */
export function Caveats({ player, ifTried }: { player: Player; ifTried: string }) {
  const { edited } = player.recording;
  // A post has little room, so the other caveats are left to the share's own page.
  const text = player.wasTried.value ? ifTried : edited && caveatsOf(player.recording)[0];
  return text ? <p class="replay-note">{text}</p> : null;
}

export function Failure({ text }: { text: string }) {
  return (
    <div class="embed">
      <p class="empty spacer" role="alert">
        {text}
      </p>
    </div>
  );
}
