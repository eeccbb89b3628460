// The project's runs, newest first, with the settings that differ and each series' last and best value.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { brief, counted, dateOf } from "../../lib/format.ts";
import { Icon } from "../../ui/Icon.tsx";
import { Menu } from "../../ui/Menu.tsx";
import { NameField } from "../../ui/NameField.tsx";
import { Chip } from "../Chip.tsx";
import { keyOf, type Point } from "../charts/line.ts";
import type { ChartSet } from "../charts/model.ts";
import type { Overlay } from "../charts/strokes.ts";
import { isHigherBetter } from "./best.ts";
import { differencesOf } from "./differences.ts";
import { type KeptRun, MAX_RUN_NAME_CHARS, MAX_TICKED, type Result, type RunList } from "./list.ts";
import "../../ui/table.css";
import "./runs.css";

const MAX_COLUMNS = 16;
const MAX_CELL_CHARS = 1200;

/** The names whose best value the reader has turned round. */
const turned = signal<readonly string[]>([]);

export default function RunTable({ charts, overlays }: { charts: ChartSet; overlays: readonly Overlay[] }) {
  const { runs, present } = charts;
  const differences = differencesOf(runs.all);
  const rows = runs.all.toReversed().map((run) => ({
    run,
    results: new Map(run.results.map((result) => [keyOf(result), result])),
    overlay: overlays.find((each) => each.run === run),
  }));
  const series = [...new Map(rows.flatMap(({ results }) => [...results]))];
  const left = Math.max(differences.length - MAX_COLUMNS, 0) + Math.max(series.length - MAX_COLUMNS, 0);
  const [settings, columns] = [differences.slice(0, MAX_COLUMNS), series.slice(0, MAX_COLUMNS)];
  const wantsHighest = (name: string) => isHigherBetter(name) !== turned.value.includes(name);
  const spare = rows.filter(({ run, overlay }) => !(overlay || run.name || run === present));

  function turn(name: string): void {
    const others = turned.value.filter((each) => each !== name);
    turned.value = turned.value.includes(name) ? others : [...others, name];
  }

  function deleteSpare(): void {
    if (confirm(`Delete ${counted(spare.length, "run")} for good? Ticked and named runs stay.`))
      runs.remove(spare.map(({ run }) => run));
  }

  return (
    <div class="runs">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <section class="data-table" aria-label="Runs" data-testid="runs" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th scope="col">Run</th>
              {settings.map(({ kind, name }) => (
                <th key={kind + name} scope="col" title={name}>
                  {name}
                  <small>{kind === "code" ? "version" : kind}</small>
                </th>
              ))}
              {columns.flatMap(([key, { name, source }]) => {
                const title = [name, source.split("/").at(-1)].filter(Boolean).join(" · ");
                const [best, other] = wantsHighest(name) ? ["highest", "lowest"] : ["lowest", "highest"];
                return [
                  <th key={key} scope="col" class="runs-first" title={title}>
                    {title}
                    <small>last</small>
                  </th>,
                  <th key={`best${key}`} scope="col">
                    <button
                      type="button"
                      title={`Take the ${other} ${name} as best`}
                      onClick={() => turn(name)}
                    >
                      best
                      <small>{best}</small>
                    </button>
                  </th>,
                ];
              })}
              <td />
            </tr>
          </thead>
          <tbody>
            {rows.map(({ run, results, overlay }) => (
              <Row
                key={run}
                {...{ run, runs, overlay }}
                isPresent={run === present}
                isFull={overlays.length >= MAX_TICKED}
              >
                {settings.map(({ kind, name, values }) => {
                  const value = values.get(run)?.slice(0, MAX_CELL_CHARS);
                  return (
                    <td key={kind + name} title={value}>
                      {value ?? "–"}
                    </td>
                  );
                })}
                {columns.flatMap(([key, { name }]) => {
                  const result: Result | undefined = results.get(key);
                  return [
                    <Value key={key} class="runs-first" point={result?.last} />,
                    <Value key={`best${key}`} point={result?.[wantsHighest(name) ? "most" : "least"]} />,
                  ];
                })}
              </Row>
            ))}
          </tbody>
        </table>
      </section>
      {(left > 0 || (runs.keeper && spare.length > 1)) && (
        <p class="runs-notes">
          {left > 0 && <span>The table leaves out {left} more settings and names. The CSV has them.</span>}
          {runs.keeper && spare.length > 1 && (
            <Chip onClick={deleteSpare}>Delete the {spare.length} without a tick or a name</Chip>
          )}
        </p>
      )}
    </div>
  );
}

function Value({ point, class: kind }: { point: Point | undefined; class?: string }) {
  if (!point) return <td class={kind}>–</td>;
  const [step, value] = point;
  return (
    <td class={kind} data-finite={Number.isFinite(value)} title={`${value} at step ${step}`}>
      {brief(value)} <small>at {step}</small>
    </td>
  );
}

interface RowProps {
  run: KeptRun;
  runs: RunList;
  overlay: Overlay | undefined;
  isPresent: boolean;
  /** No more can be ticked. */
  isFull: boolean;
  children: ComponentChildren;
}

function Row({ run, runs, overlay, isPresent, isFull, children }: RowProps) {
  const [isNaming, setNaming] = useState<boolean>();
  const row = useRef<HTMLTableRowElement>(null);
  // The field had the focus, unless the user has put that elsewhere.
  useLayoutEffect(() => {
    if (isNaming !== false || document.activeElement !== document.body) return;
    row.current?.querySelector<HTMLElement>("[aria-haspopup]")?.focus();
  }, [isNaming]);
  const { keeper } = runs;
  const { title, origin } = run;
  const about = [
    run.isRefused && "not kept",
    isPresent && "present",
    origin && `from ${origin.number} at step ${origin.step}`,
    run.name && `run ${run.number}`,
  ].filter(Boolean);

  function remove(): void {
    if (!confirm(`Delete “${title}” for good?`)) return;
    row.current?.closest("section")?.focus();
    runs.remove([run]);
  }

  return (
    <tr ref={row} data-testid="run-row" data-refused={run.isRefused}>
      <th scope="row">
        {isNaming ? (
          <NameField
            label="Name of the run"
            value={title}
            maxLength={MAX_RUN_NAME_CHARS}
            take={(name) => runs.edit(run, { name })}
            close={() => setNaming(false)}
          />
        ) : (
          <label title={isFull && !overlay && !isPresent ? `Up to ${MAX_TICKED} runs can be ticked` : title}>
            <input
              type="checkbox"
              aria-label={`Show ${title}`}
              checked={isPresent || Boolean(overlay)}
              disabled={isPresent || (!overlay && isFull)}
              style={overlay && { accentColor: `var(${overlay.color})` }}
              onChange={(event) => runs.edit(run, { tick: event.currentTarget.checked })}
            />
            <span class="clipped">
              {title}
              <small class="clipped">{about.join(" · ") || (keeper && dateOf(run.began))}</small>
            </span>
          </label>
        )}
      </th>
      {children}
      <td>
        {keeper && (
          <Menu
            label={`Actions for ${title}`}
            class="icon-button"
            items={() => [
              { label: "Name", icon: "pencil", act: () => setNaming(true) },
              { label: "Compare code", icon: "code", act: () => keeper.showCode(run) },
              { label: "Restore", icon: "undo", act: () => keeper.restore(run) },
              { label: "Delete", icon: "trash", class: "danger", act: remove },
            ]}
          >
            <Icon name="more" />
          </Menu>
        )}
      </td>
    </tr>
  );
}
