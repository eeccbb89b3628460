import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { readStored, removeStored, writeStored } from "../lib/storage.ts";

const LEAST_PERCENT = 10;
const MOST_PERCENT = 85;
const KEY_PERCENTS: Record<string, number> = { ArrowLeft: -2, ArrowUp: -2, ArrowRight: 2, ArrowDown: 2 };

interface Props {
  /** The size is stored under this name, and set as a CSS variable of this name on the parent. */
  name: string;
  label: string;
  /** Whether the panes lie one above the other. */
  isStacked?: boolean;
}

/** Resizes the element before it, as a share of their parent. A double click or Enter resets that. */
export function Splitter({ name, label, isStacked = false }: Props) {
  const handle = useRef<HTMLHRElement>(null);
  const [chosen, setChosen] = useState(() => readStored<number>("localStorage", name));
  const [percent, setPercent] = useState(50);

  function percentAt(point: { x: number; y: number }): number {
    const whole = handle.current?.parentElement?.getBoundingClientRect();
    if (!whole?.width) return 50;
    return 100 * (isStacked ? (point.y - whole.y) / whole.height : (point.x - whole.x) / whole.width);
  }

  const measure = () => percentAt(handle.current?.getBoundingClientRect() ?? { x: 0, y: 0 });

  useLayoutEffect(() => {
    handle.current?.parentElement?.style.setProperty(`--${name}`, chosen ? `${chosen}%` : null);
    setPercent(Math.round(measure()));
  }, [name, chosen]);

  function choose(wanted: number): void {
    const size = Math.min(MOST_PERCENT, Math.max(LEAST_PERCENT, wanted));
    writeStored("localStorage", name, size);
    setChosen(size);
  }

  function reset(): void {
    removeStored("localStorage", name);
    setChosen(undefined);
  }

  function onKey({ key }: KeyboardEvent): void {
    if (key === "Enter") reset();
    if (KEY_PERCENTS[key]) choose(measure() + KEY_PERCENTS[key]);
  }

  return (
    <hr
      ref={handle}
      class="splitter"
      tabIndex={0}
      aria-label={label}
      aria-orientation={isStacked ? "horizontal" : "vertical"}
      aria-valuenow={percent}
      onKeyDown={onKey}
      onDblClick={reset}
      onPointerDown={(event) => {
        event.preventDefault(); // or dragging would select text
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={(event) =>
        event.currentTarget.hasPointerCapture(event.pointerId) && choose(percentAt(event))
      }
    />
  );
}
