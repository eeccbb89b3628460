import { brief, counted } from "../../lib/format.ts";
import type { Histogram, Layer } from "../../protocol/inspection.ts";

export function LayersView({ layers }: { layers: Layer[] }) {
  return (
    <ol class="layers">
      {layers.map(({ name, description, output, count, parameters }) => (
        <li key={name} data-testid="layer">
          <div class="layer-head">
            <b>{name}</b>
            <span>{description}</span>
            {output && <code title="The shape of its output">→ {output}</code>}
            {count > 0 && <small>{counted(count, "parameter")}</small>}
          </div>
          {parameters.map((parameter) => (
            <div key={parameter.name} class="layer-parameter">
              <span>
                {parameter.name} <code>{parameter.shape}</code>
              </span>
              <Bars title="values" histogram={parameter.weights} />
              <Bars title="gradients" histogram={parameter.gradients} />
            </div>
          ))}
        </li>
      ))}
    </ol>
  );
}

function Bars({ title, histogram: { low, high, counts, caption } }: { title: string; histogram: Histogram }) {
  const most = Math.max(...counts, 1);
  // A bin with anything in it stays visible, so that outliers do.
  const bars = counts.map((count, at) =>
    count > 0 ? `M${at + 0.08} 1v${-Math.max(count / most, 0.04)}h.84V1z` : "",
  );
  return (
    <div class="histogram" data-of={title}>
      {counts.length > 0 && (
        <>
          <svg
            viewBox={`0 0 ${counts.length} 1`}
            preserveAspectRatio="none"
            role="img"
            aria-label={`Histogram of ${title}`}
          >
            <path d={bars.join("")} />
          </svg>
          <p>
            <span>{brief(low, 3)}</span> <span>{brief(high, 3)}</span>
          </p>
        </>
      )}
      <p>
        <span>
          <i>{title}:</i> {caption}
        </span>
      </p>
    </div>
  );
}
