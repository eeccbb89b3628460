// A chart's values as they were logged: the last, or those nearest the pointer.

import { brief } from "../../lib/format.ts";
import { nearestIndex } from "./sampling.ts";
import type { Stroke } from "./strokes.ts";

interface Props {
  title: string;
  strokes: readonly Stroke[];
  pointedAt: number | undefined;
}

/** The present lines. */
export function Legend({ strokes, ...rest }: Props) {
  return (
    <ul class="chart-legend">
      {strokes.map((stroke) => (
        <li key={stroke.line} class="clipped">
          <Reading stroke={stroke} strokes={strokes} {...rest} />
        </li>
      ))}
    </ul>
  );
}

/** The other lines, a run at a time. */
export function RunLegend({ strokes, ...rest }: Props) {
  const labels = [...new Set(strokes.map(({ label }) => label))];
  return (
    <ul class="chart-runs">
      {labels.map((label) => {
        const own = strokes.filter((stroke) => stroke.label === label);
        return (
          <li key={label}>
            <span class="clipped" title={label}>
              {label}
            </span>
            {own.map((stroke) => (
              <Reading key={stroke.line} stroke={stroke} strokes={own} {...rest} />
            ))}
          </li>
        );
      })}
    </ul>
  );
}

function Reading({ title, stroke: { line, color, dash }, strokes, pointedAt }: Props & { stroke: Stroke }) {
  const [step, value] = line.pointAt(
    pointedAt === undefined ? line.length - 1 : nearestIndex(line, pointedAt),
  );
  const hasNamesake = strokes.some((other) => other.line !== line && other.line.name === line.name);
  const name = [line.name.slice(title.length + 1), hasNamesake && line.source.split("/").at(-1)];
  return (
    <span class="chart-reading" title={[line.name, line.source].filter(Boolean).join(" in ")}>
      <svg viewBox="0 0 14 4" aria-hidden="true" opacity={line.isLatest ? 1 : 0.4}>
        <path d="M0 2h14" stroke={`var(${color})`} stroke-dasharray={dash?.join()} />
      </svg>
      {name.filter(Boolean).join(" · ")} <b>{brief(value)}</b>
      {pointedAt !== undefined && <span> at {step}</span>}
    </span>
  );
}
