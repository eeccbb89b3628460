// One experiment, live: its link, members and loss, and for its manager the rounds' controls.

import { useMemo, useRef } from "preact/hooks";
import { ask, request } from "../../api/client.ts";
import { saveFile } from "../../lib/download.ts";
import { useTask } from "../../lib/task.ts";
import { ChartPane } from "../../stage/charts/Charts.tsx";
import { ChartSet } from "../../stage/charts/model.ts";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { InputField } from "../../ui/fields.tsx";
import { withFields } from "../../ui/forms.ts";
import { type Experiment, isPresent, useExperiment } from "./api.ts";
import { Invitation } from "./Invitation.tsx";
import { progressOf } from "./progress.ts";
import { MemberTable, RoundTable } from "./tables.tsx";

interface Props {
  id: string;
  /** Of the server. */
  isOwner: boolean;
  onDeleted(): void;
}

export function ExperimentDetails({ id, isOwner, onDeleted }: Props) {
  const { answer: experiment, fault: failure, refresh } = useExperiment(id);
  const { attempt, isBusy, fault } = useTask();
  if (!experiment) return <Fault text={failure} />;

  const { name, link, round, over, is_yours: isManager } = experiment;
  const path = `experiments/${id}`;
  const tell = (method: string, rest: string, body?: object) =>
    attempt(() => ask(method, path + rest, body).then(refresh));
  const start = withFields((field) =>
    tell("POST", "/rounds", { epochs: Number(field("epochs")), seconds: Number(field("seconds")) }),
  );
  const download = () =>
    attempt(async () => saveFile("weights.safetensors", await (await request(`${path}/weights`)).blob()));
  const remove = () =>
    confirm(`Delete “${name}”, with its rounds, weights and link?`) &&
    attempt(() => ask("DELETE", path).then(onDeleted));
  const putOut = (member: string) =>
    confirm(`Remove ${member} from “${name}”?`) &&
    tell("DELETE", `/members?name=${encodeURIComponent(member)}`);

  return (
    <>
      <div class="listed">
        <strong class="clipped">{name}</strong>
        <small>{progressOf(experiment)}</small>
      </div>
      {link && <Invitation link={link} isOwner={isOwner} />}
      {isManager && (
        <form class="experiment-round" onSubmit={start}>
          <InputField
            label="Epochs"
            name="epochs"
            type="number"
            min={1}
            max={100_000}
            defaultValue={10}
            required
          />
          <InputField
            label="Deadline, in seconds"
            name="seconds"
            type="number"
            min={1}
            max={86_400}
            defaultValue={60}
            required
          />
          <Button
            type="submit"
            class="primary"
            icon="play"
            disabled={isBusy || round !== null || !experiment.members.some(isPresent)}
          >
            Start a round
          </Button>
          <Button disabled={isBusy || !round} onClick={() => tell("POST", `/rounds/${round?.number}/end`)}>
            End the round
          </Button>
        </form>
      )}
      <Fault text={fault || failure} />
      <MemberTable experiment={experiment} onRemove={isManager ? putOut : undefined} />
      <LossChart key={experiment.generation} experiment={experiment} />
      <RoundTable rounds={experiment.rounds} />
      <div class="actions">
        {isManager && (
          <>
            <Button class="danger" icon="trash" disabled={isBusy} onClick={remove}>
              Delete
            </Button>
            <Button
              title="Tell the members that no more rounds will come"
              disabled={isBusy || over}
              onClick={() => tell("POST", "/end")}
            >
              End the experiment
            </Button>
          </>
        )}
        <span class="spacer" />
        <Button icon="download" disabled={isBusy} onClick={download}>
          Download weights
        </Button>
      </div>
    </>
  );
}

function LossChart({ experiment: { rounds } }: { experiment: Experiment }) {
  const charted = useRef(0);
  const charts = useMemo(() => new ChartSet(() => {}), []); // a thousand points are within its limits
  const points = rounds
    .slice(charted.current)
    .flatMap(({ number, loss }) => (loss === null ? [] : [number, loss]));
  charted.current = rounds.length;
  if (points.length > 0) {
    charts.receive({
      series: [{ name: "loss", source: "", points: Float64Array.from(points) }],
    });
  }
  if (charts.shown.value.length === 0) return null;
  return <ChartPane charts={charts} height={260} />;
}
