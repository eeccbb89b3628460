// The charts, the figures and the inspector take turns in one place. The first and last are loaded when needed.

import type { ComponentType } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Icon } from "../ui/Icon.tsx";
import { Figures } from "./Figures.tsx";
import type { PanelName, Stage } from "./stage.ts";

const Charts = loadedLater(() => import("./charts/Charts.tsx"));
const Inspector = loadedLater(() => import("./inspector/Inspector.tsx"));

interface Props {
  stage: Stage;
  /** Undefined if there is no canvas that could make way. */
  isEnlarged: boolean | undefined;
  setEnlarged: (isEnlarged: boolean) => void;
}

export function Panels({ stage, isEnlarged, setEnlarged }: Props) {
  const { panels } = stage;
  // `plt.show()` is expected to show, so figures come before charts.
  const shown = [stage.pickedPanel, "Figures" as const, ...panels].find(
    (name) => name && panels.includes(name),
  );

  function pick(name: PanelName): void {
    stage.pickedPanel = name;
    stage.changed();
  }

  return (
    <div class="stage-panels">
      <div class="stage-panel">
        <div class="stage-tabs">
          {panels.map((name) =>
            panels.length === 1 ? (
              <h2 key={name}>{name}</h2>
            ) : (
              <button key={name} type="button" aria-pressed={name === shown} onClick={() => pick(name)}>
                {name}
              </button>
            ),
          )}
        </div>
        {isEnlarged !== undefined && (
          <button
            type="button"
            class="icon-button stage-enlarge"
            title="Take the canvas's place"
            aria-pressed={isEnlarged}
            onClick={() => setEnlarged(!isEnlarged)}
          >
            <Icon name="rows" />
          </button>
        )}
        {shown === "Charts" && <Charts charts={stage.charts} />}
        {shown === "Figures" && <Figures figures={stage.figures} />}
        {shown === "Inspector" && <Inspector inspections={stage.inspections} />}
      </div>
    </div>
  );
}

function loadedLater<Given extends object>(
  load: () => Promise<{ default: ComponentType<Given> }>,
): ComponentType<Given> {
  let Loaded: ComponentType<Given> | undefined;
  return (props) => {
    const [outcome, setOutcome] = useState<"loaded" | "failed">();
    useEffect(() => {
      if (Loaded) return;
      load().then(
        (module) => {
          Loaded = module.default;
          setOutcome("loaded");
        },
        () => setOutcome("failed"),
      );
    }, []);
    if (Loaded) return <Loaded {...props} />;
    return (
      <p class="stage-body stage-waiting" role="status">
        {outcome === "failed"
          ? "This part of the page could not be fetched. Reload the page to try again."
          : "Loading…"}
      </p>
    );
  };
}
