// The charts, the figures and the inspector take turns in one place. The first and last are loaded when needed.

import type { ComponentType } from "preact";
import { IconButton } from "../ui/IconButton.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Figures } from "./Figures.tsx";
import type { Stage } from "./stage.ts";

const Charts = lazyPanel(() => import("./charts/Charts.tsx"));
const Inspector = lazyPanel(() => import("./inspector/Inspector.tsx"));

interface Props {
  stage: Stage;
  /** Undefined if there is no canvas that could make way. */
  isEnlarged: boolean | undefined;
  setEnlarged: (isEnlarged: boolean) => void;
}

export function Panels({ stage, isEnlarged, setEnlarged }: Props) {
  const { panels } = stage;
  // `plt.show()` is expected to show, so figures come before charts.
  const shown = [stage.pickedPanel.value, "Figures" as const, ...panels].find(
    (name) => name && panels.includes(name),
  );

  return (
    <div class="stage-panels">
      <div class="stage-panel">
        <div class="stage-tabs">
          {panels.map((name) =>
            panels.length === 1 ? (
              <h2 key={name}>{name}</h2>
            ) : (
              <button
                key={name}
                type="button"
                aria-pressed={name === shown}
                onClick={() => (stage.pickedPanel.value = name)}
              >
                {name}
              </button>
            ),
          )}
        </div>
        {isEnlarged !== undefined && (
          <IconButton
            class="stage-enlarge"
            icon="rows"
            label="Take the canvas's place"
            aria-pressed={isEnlarged}
            onClick={() => setEnlarged(!isEnlarged)}
          />
        )}
        {shown === "Charts" && <Charts charts={stage.charts} />}
        {shown === "Figures" && <Figures figures={stage.figures.value} />}
        {shown === "Inspector" && <Inspector inspections={stage.inspections} />}
      </div>
    </div>
  );
}

function lazyPanel<Given extends object>(load: () => Promise<{ default: ComponentType<Given> }>) {
  const status = (text: string) => (
    <p class="stage-body stage-waiting" role="status">
      {text}
    </p>
  );
  return lazy(
    async () => (await load()).default,
    () => status("This part of the page could not be fetched. Reload the page to try again."),
    status("Loading…"),
  );
}
