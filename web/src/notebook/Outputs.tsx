import type { ComponentChildren } from "preact";
import { useCallback, useErrorBoundary, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Output } from "../protocol/cells.ts";
import type { Surroundings } from "./addresses.ts";
import { shownOf, textOf } from "./bundles.ts";
import { focusableIfScrolling } from "./scrolling.ts";
import { type Place, Terminal } from "./Terminal.tsx";
import { useResolve } from "./useResolve.ts";
import "./outputs.css";
import "./prose.css";

const MAX_SHOWN_OUTPUTS = 500;
/** VS Code saves one around each line number of a traceback. */
const EDITOR_LINK = /<a href='vscode-[^']{1,1000}'>([^<]{0,200})<\/a>/g;

interface Props extends Pick<Surroundings, "resolve" | "onOpen"> {
  /** An output that changes must be a new object. */
  outputs: readonly Output[];
  /** Follows a traceback's link. Without it there are none. */
  onPlace?: ((place: Place) => void) | undefined;
  /** Draws an output in our place, unless it gives `undefined`. */
  custom?: ((output: Output) => ComponentChildren) | undefined;
}

/** Scrolls when it is long, and follows what is added unless the reader has scrolled away from the end. */
function Scroller({ children }: { children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const follows = useRef<boolean>(undefined);
  useLayoutEffect(() => {
    // What was there from the start is read from its top, and costs no layout.
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
    follows.current ??= true;
  }, [children]);
  useLayoutEffect(() => focusableIfScrolling(box.current), []);
  const onScroll = ({ currentTarget }: { currentTarget: HTMLElement }) => {
    follows.current = currentTarget.scrollHeight - currentTarget.scrollTop - currentTarget.clientHeight < 24;
  };
  return (
    <div class="nb-scroller" ref={box} onScroll={onScroll}>
      {children}
    </div>
  );
}

function Text({ text, kind }: { text: string; kind?: "stderr" | undefined }) {
  return useMemo(
    () => (
      <Scroller>
        <Terminal text={text} kind={kind} />
      </Scroller>
    ),
    [text, kind],
  );
}

function Bundle({ data, metadata, around }: { data: unknown; metadata: unknown; around: Surroundings }) {
  const root = useRef<HTMLDivElement>(null);
  // A cell's files may reach the page after the output that shows them.
  const resolve = useResolve(around.resolve);
  const { content, note } = useMemo(
    () => shownOf(Object(data), Object(metadata), { ...around, resolve }),
    [data, metadata, resolve],
  );
  useLayoutEffect(() => {
    if (typeof content === "object") root.current?.replaceChildren(content);
    return focusableIfScrolling(root.current);
  }, [content]);
  return (
    <>
      {typeof content === "object" && <div class="nb-prose nb-rich" ref={root} />}
      {typeof content === "string" && content && <Text text={content} />}
      {note && <p class="nb-note">{note}</p>}
    </>
  );
}

function One({ output, resolve, onOpen, onPlace }: Omit<Props, "outputs"> & { output: Output }) {
  switch (output.output_type) {
    case "stream":
      return <Text text={textOf(output.text)} kind={output.name === "stderr" ? "stderr" : undefined} />;
    case "error": {
      const lines = Array.isArray(output.traceback) ? output.traceback : [];
      const text = lines.join("\n").replace(EDITOR_LINK, "$1") || `${output.ename}: ${output.evalue}`;
      // Its last line says what went wrong, so it is laid out from the end.
      return (
        <div class="nb-scroller nb-from-end" ref={focusableIfScrolling}>
          <div>
            <Terminal text={text} kind="error" onPlace={onPlace} />
          </div>
        </div>
      );
    }
    case "display_data":
    case "execute_result":
      return (
        <Bundle data={output.data} metadata={output.metadata} around={{ resolve, onOpen, isOutput: true }} />
      );
    default:
      return <p class="nb-note">This kind of output cannot be shown here.</p>;
  }
}

/** A fault in one output stays there. */
function Guarded({ output, children }: { output: Output; children: ComponentChildren }) {
  const [fault, forget] = useErrorBoundary();
  useLayoutEffect(() => void (fault && forget()), [output]);
  return fault ? <p class="nb-note">This output is damaged, and cannot be shown.</p> : children;
}

/** A progress bar may go on in the stream's next output. */
function withStreamsJoined(outputs: readonly Output[]): Output[] {
  const joined: Output[] = [];
  for (const output of outputs) {
    const last = joined.at(-1);
    if (output?.output_type === "stream" && last?.output_type === "stream" && last.name === output.name) {
      joined[joined.length - 1] = { ...last, text: textOf(last.text) + textOf(output.text) };
    } else joined.push(Object(output));
  }
  return joined;
}

export function Outputs({ outputs, resolve, onOpen, onPlace, custom }: Props) {
  const all = useMemo(() => withStreamsJoined(outputs), [outputs]);
  const latest = useRef(onPlace);
  latest.current = onPlace;
  const follow = useCallback((place: Place) => latest.current?.(place), []);
  const skipped = Math.max(0, all.length - MAX_SHOWN_OUTPUTS);
  return (
    <div class="nb-outputs" data-testid="cell-output">
      {skipped > 0 && <p class="nb-note">The first {skipped.toLocaleString("en")} outputs are not shown.</p>}
      {all.slice(skipped).map((output, index) => (
        <Guarded key={skipped + index} output={output}>
          {custom?.(output) ?? (
            <One output={output} resolve={resolve} onOpen={onOpen} onPlace={onPlace && follow} />
          )}
        </Guarded>
      ))}
    </div>
  );
}
