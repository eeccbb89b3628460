import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { usePaced } from "../lib/paced.ts";
import type { WorkspaceState } from "../projects/state.ts";
import { type Block, emptyLog } from "../stage/console.ts";
import { Button } from "../ui/Button.tsx";
import { InputLine, Prompt } from "./Prompt.tsx";
import type { Runs } from "./runs.ts";
import "../stage/console.css";

const NEAR_END_PIXELS = 24;
const USER_FRAME = /(File "\/workspace\/[^"\n]{1,220}", line \d{1,7})/;
const FRAME_PARTS = /workspace\/(.*?)(?::cell (\d+) [^"]*)?", line (\d+)/;
/** Keeps the lines that the client writes for the user apart from a script's errors. */
const CLIENT_NOTICE = /^(Torchyard: .*\n)/m;

export function ConsolePane({ runs, workspace }: { runs: Runs; workspace: WorkspaceState }) {
  const log = usePaced(runs.state.console, runs.state.phase, runs.state.work, runs.state.held);
  const prompting = runs.state.prompting.value && !asksInPlace(runs, workspace);
  const scroller = useRef<HTMLPreElement>(null);
  const followsEnd = useRef(true);

  function follow(): void {
    if (followsEnd.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }

  // Once a frame at most, since reading the height lays the text out.
  useLayoutEffect(() => {
    if (log.blocks.length === 0) followsEnd.current = true;
    const request = requestAnimationFrame(follow);
    return () => cancelAnimationFrame(request);
  }, [log]);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(follow);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  const lastTop = useRef(0);
  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) followsEnd.current = true;
    else if (scrollTop < lastTop.current) followsEnd.current = false;
    lastTop.current = scrollTop;
  }

  function evaluate(source: string): void {
    followsEnd.current = true;
    runs.evaluate(source);
  }

  return (
    <section class="pane console-pane" aria-label="Console">
      <div class="pane-head">
        <h2>Console</h2>
        {log.shortened && <span class="faint clipped">Earlier output was dropped</span>}
        <span class="spacer" />
        <Button
          class="quiet small"
          data-testid="clear-console"
          disabled={log.blocks.length === 0}
          onClick={() => (runs.state.console.value = emptyLog)}
        >
          Clear
        </Button>
      </div>
      <pre
        class="console"
        data-testid="console"
        role="log"
        aria-label="Output"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        tabIndex={0}
        ref={scroller}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        {log.blocks.map((block) => (
          <BlockText key={block.id} block={block} workspace={workspace} />
        ))}
      </pre>
      {prompting && <InputLine onLine={(line) => runs.sendLine(line)} />}
      <Prompt
        hidden={prompting}
        disabled={!workspace.project.value}
        hasVariables={runs.state.alive.value}
        onSource={evaluate}
      />
    </section>
  );
}

/** The cell of a notebook that is shown takes its answer itself. */
function asksInPlace({ state }: Runs, { tabs }: WorkspaceState): boolean {
  const asking = state.work.value.find(({ kind }) => kind !== "frames" && kind !== "branch");
  return asking?.kind === "cell" && asking.key !== undefined && asking.path === tabs.value.activePath;
}

function BlockText({ block, workspace }: { block: Block; workspace: WorkspaceState }) {
  return useMemo(
    () => (
      <span class={`from-${block.stream}`}>
        {block.stream === "stderr" ? errorText(block.text, workspace) : block.text}
      </span>
    ),
    [block, workspace],
  );
}

function errorText(text: string, workspace: WorkspaceState) {
  return text.split(CLIENT_NOTICE).map((part, index) =>
    index % 2 === 0 ? (
      linkFrames(part, workspace)
    ) : (
      <span key={index} class="from-client">
        {part}
      </span>
    ),
  );
}

/** Makes each of a traceback's frames in the user's files a way to its line. */
function linkFrames(text: string, workspace: WorkspaceState) {
  return text.split(USER_FRAME).map((part, index) => {
    if (index % 2 === 0) return part;
    const [, path = "", cell, line] = FRAME_PARTS.exec(part) ?? [];
    const reveal = () =>
      workspace.showLine({ path, line: Math.max(1, Number(line)), cell: cell ? Number(cell) : null });
    return (
      <button key={index} type="button" class="frame-link" onClick={reveal}>
        {part}
      </button>
    );
  });
}
