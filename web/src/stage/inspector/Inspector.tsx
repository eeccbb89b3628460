import { IconButton } from "../../ui/IconButton.tsx";
import { Select } from "../../ui/Select.tsx";
import { Chip } from "../Chip.tsx";
import { GraphView } from "./GraphView.tsx";
import { LayersView } from "./LayersView.tsx";
import type { InspectionSet, Version } from "./model.ts";
import { TimingView } from "./TimingView.tsx";
import "./inspector.css";

const GENERATED = "Generated code";
const MODES = { graph: ["Graph", "Tree", "Code"], layers: ["Layers", "Text"], timing: [], program: [] };

export default function Inspector({ inspections }: { inspections: InspectionSet }) {
  const byName = inspections.byName.value;
  const picked = inspections.picked.value;
  const versions = byName.get(picked.name ?? "") ?? [...byName.values()][0] ?? [];
  const pickedAt = versions.findIndex(({ number }) => number === picked.number);
  const at = pickedAt < 0 ? versions.length - 1 : pickedAt;
  const version = versions[at];
  if (!version) return null;
  const program = version.view.kind === "program" ? version.view : undefined;
  const modes: string[] = program?.code ? ["Program", GENERATED] : MODES[version.view.kind];
  const notes = [...(program?.tier ? [program.tier] : []), ...version.notes];
  const mode = modes.find((each) => each === picked.mode) ?? modes[0];

  function pickVersion(index: number): void {
    inspections.pick({ number: index < versions.length - 1 ? versions[index]?.number : undefined });
  }

  return (
    <>
      <div class="stage-tools">
        {modes.map((each) => (
          <Chip key={each} aria-pressed={each === mode} onClick={() => inspections.pick({ mode: each })}>
            {each}
          </Chip>
        ))}
      </div>
      <div class="stage-body inspector" data-testid="inspector">
        <div class="inspector-bar">
          <Select
            aria-label="What is inspected"
            value={version.name}
            options={[...byName.keys()]}
            onChange={(name) => inspections.pick({ name, number: undefined })}
          />
          {versions.length > 1 ? (
            <div class="inspector-versions">
              <IconButton
                icon="chevron"
                label="Earlier version"
                aria-disabled={at === 0}
                onClick={() => pickVersion(Math.max(at - 1, 0))}
              />
              <Select
                aria-label="Version"
                value={at}
                options={versions.map(optionOf)}
                onChange={pickVersion}
              />
              <IconButton
                icon="chevron"
                label="Later version"
                aria-disabled={at === versions.length - 1}
                onClick={() => pickVersion(at + 1)}
              />
            </div>
          ) : (
            <span>{version.label}</span>
          )}
        </div>
        <Content key={version.name} version={version} before={versions[at - 1]} mode={mode} />
        {notes.length > 0 && <p class="inspector-notes">{notes.join(" ")}</p>}
      </div>
    </>
  );
}

function optionOf({ number, label }: Version, index: number): [number, string] {
  return [index, label ? `${number}. ${label}` : `Version ${number}`];
}

function Content({
  version: { view, text },
  before,
  mode,
}: {
  version: Version;
  before?: Version;
  mode?: string;
}) {
  if (view.kind === "graph" && mode === "Graph") {
    return <GraphView graph={view} before={before?.view.kind === "graph" ? before.view : undefined} />;
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="inspector-scroller" aria-label="Inspection" tabIndex={0}>
      {view.kind === "layers" && mode === "Layers" ? (
        <LayersView layers={view.layers} />
      ) : view.kind === "timing" ? (
        <TimingView phases={view.phases} />
      ) : view.kind === "program" && mode === GENERATED ? (
        <pre class="inspector-listing">{view.code}</pre>
      ) : (
        <Listing text={view.kind === "graph" && mode === "Code" ? view.code : text} />
      )}
    </section>
  );
}

function Listing({ text }: { text: string }) {
  const parts = text.split(/((?:^| )#.*)/m, 10_000);
  const rest = text.slice(parts.join("").length);
  return (
    <pre class="inspector-listing">
      {parts.map((part, index) => (index % 2 ? <i key={index}>{part}</i> : part))}
      {rest}
    </pre>
  );
}
