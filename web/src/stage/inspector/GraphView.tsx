import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Graph, GraphNode, Reading } from "../../protocol/inspection.ts";
import { Chip } from "../Chip.tsx";
import { BOX_HEIGHT, type Layout, layOut } from "./layout.ts";
import "./graph.css";

const CHAR_PIXELS = 6.7;
const BOX_PADDING = 18;
const [LEAST_CHARS, MOST_CHARS] = [13, 36];
/** A graph shrinks to fit only while it stays legible, and scrolls from there on. */
const [LEAST_FIT, MOST_FIT] = [0.75, 1.25];
const [LEAST_ZOOM, ZOOM_STEP] = [0.1, 1.3];
const KEY_STEPS: Record<string, number> = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function GraphView({ graph: { nodes }, before }: { graph: Graph; before?: Graph }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: 600, height: 300 });
  const [zoom, setZoom] = useState<number>();
  const [chosenAt, setChosenAt] = useState<number>();
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box) return;
    // Scroll bars are counted in, or their coming and going would change the fit that causes them.
    const measure = () => setRoom({ width: box.offsetWidth, height: box.offsetHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(box);
    measure();
    return () => observer.disconnect();
  }, []);

  const structure = structureOf(nodes);
  const widths = useWidths(nodes, structure);
  const layouts = useMemo(
    () => [layOut(nodes, widths, "LR"), layOut(nodes, widths, "TB")] as const,
    [structure, widths.join()],
  );
  const fitOf = ({ width, height }: Layout) =>
    Math.min((room.width - 2) / width, (room.height - 2) / height, MOST_FIT);
  const layout = fitOf(layouts[1]) > 1.15 * fitOf(layouts[0]) ? layouts[1] : layouts[0];
  const scale = zoom ?? Math.max(fitOf(layout), LEAST_FIT);
  const earlier = before && structureOf(before.nodes) === structure ? before.nodes : undefined;
  const chosen = nodes[chosenAt ?? -1];

  const boxAt = (index: number) => scroller.current?.querySelectorAll("button")[index];
  // In a graph too large to see whole, the reader starts at the tensor that was inspected.
  useLayoutEffect(() => {
    const { x = 0, y = 0 } = layout.corners[chosenAt ?? nodes.length - 1] ?? {};
    scroller.current?.scrollTo(
      (x + 60) * scale - room.width / 2,
      (y + BOX_HEIGHT / 2) * scale - room.height / 2,
    );
  }, [structure, layout === layouts[0], zoom]);

  function onKey(event: KeyboardEvent, index: number): void {
    const step = KEY_STEPS[event.key];
    if (event.key === "Escape") setChosenAt(undefined);
    if (!step) return;
    event.preventDefault();
    boxAt(index + step)?.focus();
  }

  return (
    <div class="graph">
      <div class="graph-scroller" ref={scroller}>
        <div
          class="graph-extent"
          style={{ width: `${layout.width * scale}px`, height: `${layout.height * scale}px` }}
        >
          <div class="graph-sheet" style={{ scale: String(scale) }}>
            <svg width={layout.width} height={layout.height} aria-hidden="true">
              <marker
                id="graph-arrow"
                viewBox="0 0 6 6"
                refX="6"
                refY="3"
                markerWidth="5"
                markerHeight="5"
                orient="auto"
              >
                <path d="M0 0 6 3 0 6z" />
              </marker>
              {layout.edges.map(({ from, to, path }) => (
                <path
                  key={`${from} ${to}`}
                  d={path}
                  marker-end="url(#graph-arrow)"
                  data-chosen={from === chosenAt || to === chosenAt}
                />
              ))}
            </svg>
            {nodes.map((node, index) => (
              <button
                key={index}
                type="button"
                class="graph-node"
                data-testid="node"
                data-role={node.role}
                aria-pressed={index === chosenAt}
                tabIndex={index === (chosen ? chosenAt : nodes.length - 1) ? 0 : -1}
                style={{
                  left: `${layout.corners[index]?.x}px`,
                  top: `${layout.corners[index]?.y}px`,
                  width: `${widths[index]}px`,
                  height: `${BOX_HEIGHT}px`,
                }}
                onClick={() => setChosenAt(index)}
                onFocus={() => setChosenAt(index)}
                onKeyDown={(event) => onKey(event, index)}
              >
                <span class="graph-title">
                  <b>{node.name}</b> <i>{kindOf(node)}</i>
                </span>
                <Row title="value" reading={node.value} earlier={earlier?.[index]?.value} />
                <Row title="grad" reading={node.gradient} earlier={earlier?.[index]?.gradient} />
              </button>
            ))}
          </div>
        </div>
      </div>
      <div class="graph-zoom">
        <Chip aria-label="Zoom out" onClick={() => setZoom(Math.max(scale / ZOOM_STEP, LEAST_ZOOM))}>
          −
        </Chip>
        <Chip onClick={() => setZoom(fitOf(layout) < LEAST_FIT ? fitOf(layout) : undefined)}>Fit</Chip>
        <Chip aria-label="Zoom in" onClick={() => setZoom(Math.min(scale * ZOOM_STEP, 2))}>
          +
        </Chip>
      </div>
      {chosen && <Details node={chosen} close={() => setChosenAt(undefined)} />}
    </div>
  );
}

function Row({ title, reading, earlier }: { title: string; reading: Reading; earlier?: Reading }) {
  const hasChanged =
    earlier !== undefined &&
    reading.known &&
    (earlier.text !== reading.text || earlier.detail !== reading.detail);
  return (
    <span
      class="graph-row"
      data-row={title}
      data-known={reading.known}
      data-changed={hasChanged}
      title={hasChanged ? `In the version before: ${earlier.text}` : undefined}
    >
      <span>{title}</span> <span>{reading.text}</span>
    </span>
  );
}

function Details({ node, close }: { node: GraphNode; close: () => void }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="graph-details" aria-label="The chosen node" tabIndex={0}>
      <p>
        <b>{node.name}</b>
        {node.role === "result" ? ` = ${node.expression}` : `, ${node.operation}`} <i>{node.shape}</i>
      </p>
      <Chip aria-label="Close" onClick={close}>
        ✕
      </Chip>
      <dl>
        <dt>value</dt>
        <dd>
          {node.value.detail}
          {node.was && ` (the graph was computed with ${node.was})`}
        </dd>
        <dt>grad</dt>
        <dd>{node.gradient.detail}</dd>
      </dl>
    </section>
  );
}

/** A leaf's colour tells its role, so its shape is enough. */
function kindOf({ role, operation, shape }: GraphNode): string {
  return shape && operation === role ? shape : `${operation} ${shape}`.trim();
}

function structureOf(nodes: GraphNode[]): string {
  return nodes.map(({ operation, parents }) => `${operation} ${parents}`).join(";");
}

/** Boxes only grow while a graph's structure stays, so that flipping between versions moves nothing. */
function useWidths(nodes: GraphNode[], structure: string): number[] {
  const chars = useMemo(() => nodes.map(() => LEAST_CHARS), [structure]);
  return nodes.map((node, index) => {
    const rows = [node.value, node.gradient].map(({ text }) => "value ".length + text.length);
    const needed = Math.max(node.name.length + kindOf(node).length + 2, ...rows);
    chars[index] = Math.min(Math.max(chars[index] ?? 0, needed), MOST_CHARS);
    return Math.ceil(BOX_PADDING + CHAR_PIXELS * chars[index]);
  });
}
