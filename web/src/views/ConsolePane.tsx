import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Playground } from "../playground.ts";
import type { Block } from "../state/console.ts";
import { Prompt } from "./Prompt.tsx";
import type { ViewProps } from "./view.ts";

const NEAR_END_PIXELS = 24;
const USER_FRAME = /(File "\/workspace\/[^"\n]{1,200}", line \d{1,7})/;
const FRAME_PARTS = /workspace\/(.*)", line (\d+)/;

export function ConsolePane({ state: { console: log, prompting }, playground }: ViewProps) {
  const scroller = useRef<HTMLPreElement>(null);
  const followsEnd = useRef(true);

  // Once a frame at most, since reading the height lays the text out.
  useLayoutEffect(() => {
    if (log.blocks.length === 0) followsEnd.current = true;
    const request = requestAnimationFrame(() => {
      if (followsEnd.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
    });
    return () => cancelAnimationFrame(request);
  }, [log, prompting]);

  const lastTop = useRef(0);
  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) followsEnd.current = true;
    else if (scrollTop < lastTop.current) followsEnd.current = false;
    lastTop.current = scrollTop;
  }

  return (
    <section class="pane console-pane" aria-label="Console">
      <div class="pane-head">
        <h2>Console</h2>
        {log.shortened && <span class="faint clipped">Earlier output was dropped</span>}
        <span class="spacer" />
        <button
          type="button"
          class="button quiet small"
          disabled={log.blocks.length === 0}
          onClick={() => playground.store.dispatch({ type: "consoleCleared" })}
        >
          Clear
        </button>
      </div>
      <pre
        class="console"
        data-testid="console"
        role="log"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        tabIndex={0}
        ref={scroller}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        {log.blocks.map((block) => (
          <BlockText key={block.id} block={block} playground={playground} />
        ))}
      </pre>
      {prompting && <Prompt onLine={(line) => playground.sendLine(line)} />}
    </section>
  );
}

function BlockText({ block, playground }: { block: Block; playground: Playground }) {
  return useMemo(
    () => (
      <span class={`from-${block.stream}`}>
        {block.stream === "stderr" ? linkFrames(block.text, playground) : block.text}
      </span>
    ),
    [block, playground],
  );
}

/** Makes each of a traceback's frames in the user's files a way to its line. */
function linkFrames(text: string, playground: Playground) {
  return text.split(USER_FRAME).map((part, index) => {
    if (index % 2 === 0) return part;
    const [, path = "", line] = FRAME_PARTS.exec(part) ?? [];
    const reveal = () =>
      playground.store.dispatch({ type: "lineChosen", path, line: Math.max(1, Number(line)) });
    return (
      <button key={index} type="button" class="frame-link" onClick={reveal}>
        {part}
      </button>
    );
  });
}
