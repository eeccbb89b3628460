// One student's hand-in, to read. Nothing in it runs until it is opened as a project, and Run is pressed.

import { useEffect, useMemo, useState } from "preact/hooks";
import { ask } from "../../../api/client.ts";
import { dateOf } from "../../../lib/format.ts";
import { useTask } from "../../../lib/task.ts";
import { filesOf, projectOf } from "../../../projects/contents.ts";
import type { ProjectFile } from "../../../protocol/sandbox.ts";
import Charts from "../../../stage/charts/Charts.tsx";
import { ChartSet } from "../../../stage/charts/model.ts";
import { Fault } from "../../../ui/Fault.tsx";
import { Select } from "../../../ui/Select.tsx";
import type { ChartLine, Exercise, Link, Member, Work } from "../api.ts";
import type { Classroom } from "../classroom.ts";
import { ReadingRow } from "./ReadingRow.tsx";
import { RunBadge } from "./RunBadge.tsx";
import { WorkFiles } from "./WorkFiles.tsx";

interface Props {
  lesson: Link;
  /** Those who have handed in. */
  authors: Member[];
  person: string;
  read(person: string | undefined): void;
  classroom: Classroom;
}

export function HandInView({ lesson, authors, person, read, classroom }: Props) {
  const place = authors.findIndex((each) => each.person === person);
  const { name = "", hand_ins = [] } = authors[place] ?? {};
  const [number, setNumber] = useState(hand_ins[0]?.number);
  const [loaded, setLoaded] = useState<Record<number, Work>>({});
  const { fault, attempt } = useTask();
  const work = number === undefined ? undefined : loaded[number];
  useEffect(() => {
    if (number === undefined || work) return;
    void attempt(async () => {
      const fresh = await ask<Work>("GET", `lessons/${lesson.id}/hand-ins/${person}/${number}`);
      setLoaded((earlier) => ({ ...earlier, [number]: fresh }));
    });
  }, [number]);

  const files = useMemo(() => work && filesOf(work.files), [work]);
  const [exercise, setExercise] = useState<ProjectFile[]>();
  const fetchExercise = () =>
    attempt(async () =>
      setExercise(exercise ?? filesOf((await ask<Exercise>("GET", `lessons/${lesson.id}/exercise`)).files)),
    );

  const open = (chosen: Work) =>
    attempt(async () => {
      const project = projectOf({ ...chosen, title: `${name}: ${lesson.title}` });
      classroom.leaveFor((workspace) => workspace.openNew(project));
    });

  return (
    <>
      <ReadingRow people={authors} place={place} read={read} open={work && (() => open(work))}>
        {work && <RunBadge {...work} />}
        <span class="spacer" />
        <Select
          aria-label="Which hand-in"
          value={number}
          options={hand_ins.map(
            (each) => [each.number, `No. ${each.number}, ${dateOf(each.created)}`] as const,
          )}
          onChange={setNumber}
        />
      </ReadingRow>
      <Fault text={fault} />
      {work?.note && <p class="prose class-quote">{work.note}</p>}
      {work && files && (
        <div key={number} class="class-work">
          <WorkFiles {...work} files={files} exercise={exercise} onCompare={fetchExercise} />
          <Shown work={work} />
        </div>
      )}
    </>
  );
}

function Shown({ work: { charts, pictures, controls, output } }: { work: Work }) {
  const chartSet = useMemo(() => chartSetOf(charts), [charts]);
  const isThinned = charts.some(({ steps, logged }) => logged > steps.length);
  const settings = Object.entries(controls).map(([label, value]) => `${label}: ${value}`);
  return (
    <div class="stack">
      {charts.length > 0 && (
        <div class="class-charts" data-thinned={isThinned}>
          <Charts charts={chartSet} />
        </div>
      )}
      {isThinned && (
        <p class="faint">
          Long lines were thinned to their ends, peaks and troughs, and may have had more NaNs.
        </p>
      )}
      {pictures.map(({ title, base64 }) => (
        <img key={base64} src={`data:image/png;base64,${base64}`} alt={title || "A figure"} />
      ))}
      {settings.length > 0 && <p class="faint">{settings.join(" · ")}</p>}
      {output && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        <section class="class-text" aria-label="Console" tabIndex={0}>
          <pre>{output}</pre>
        </section>
      )}
    </div>
  );
}

function chartSetOf(lines: ChartLine[]): ChartSet {
  const chartSet = new ChartSet(() => {});
  const series = lines.map(({ name, steps, values }) => ({
    name,
    source: "",
    points: Float64Array.from(steps.flatMap((step, at) => [step, Number(values[at])])),
  }));
  chartSet.receive({ series });
  return chartSet;
}
