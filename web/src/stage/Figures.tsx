import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Figure } from "../protocol/stage.ts";

const GAP_PIXELS = 12;

export function Figures({ figures }: { figures: readonly Figure[] }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="stage-body figures" aria-label="Figures" tabIndex={0}>
      {figures.map((figure) => (
        <FigureImage key={figure.id} figure={figure} />
      ))}
    </section>
  );
}

function FigureImage({ figure: { png, width, title } }: { figure: Figure }) {
  const [address, setAddress] = useState<string>();
  useLayoutEffect(() => {
    const made = URL.createObjectURL(new Blob([png], { type: "image/png" }));
    setAddress(made);
    return () => URL.revokeObjectURL(made);
  }, [png]);

  // A new figure comes into view. One that is redrawn leaves the reader where they are.
  const isNew = useRef(true);
  function reveal(image: HTMLImageElement): void {
    if (isNew.current) image.parentElement?.scrollTo(0, image.offsetTop - GAP_PIXELS);
    isNew.current = false;
  }

  return (
    <img
      data-testid="figure"
      src={address}
      alt={title}
      style={{ maxWidth: `min(${width}px, 100%)` }}
      onLoad={(event) => reveal(event.currentTarget)}
    />
  );
}
