// What an embed shows, whether it plays a recording or runs: a stage, a console, and a bar beneath them.

import { type ComponentChildren, render } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Player } from "../replay/player.ts";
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
/** Just the canvas and the controls. */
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

export function Output({ stage, log, isLive }: { stage: Stage; log: ConsoleLog; isLive: boolean }) {
  const hasText = !isBare && log.blocks.length > 0;
  const isEmpty = !stage.hasDrawing.value && !stage.hasControls.value && stage.panels.length === 0;
  return (
    <>
      {!(isEmpty && hasText) && <StagePane stage={stage} isLive={isLive} withoutPanels={isBare} />}
      {hasText && <Console log={log} />}
    </>
  );
}

export function Console({ log }: { log: ConsoleLog }) {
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
  return <Output stage={player.stage} log={player.console.value} isLive={false} />;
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
