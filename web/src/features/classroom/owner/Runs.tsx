import { ask } from "../../../api/client.ts";
import { usePolled } from "../../../api/polling.ts";
import type * as Rest from "../../../protocol/rest.ts";
import { Button } from "../../../ui/Button.tsx";
import { Empty } from "../../../ui/Empty.tsx";
import { Fault } from "../../../ui/Fault.tsx";
import { Badge, Table } from "../../../ui/Table.tsx";
import { bytesText, personText, secondsText } from "./format.ts";

type Run = Required<Rest.SeatedRun>;
type Seats = Omit<Rest.Seats, "runs"> & { runs: Run[] };

export function Runs() {
  const { answer, fault, act } = usePolled<Seats>("seats");
  if (!answer) return <Fault text={fault} />;
  const seated = answer.runs.filter(({ state }) => state !== "queued");
  const last = answer.runs.length;
  const queue = answer.runs
    .filter(({ state }) => state === "queued")
    .sort((a, b) => (a.place ?? last) - (b.place ?? last));
  const total = (use: "memory_bytes" | "device_bytes") => seated.reduce((sum, run) => sum + run[use], 0);
  const hasGpu = answer.device_bytes > 0;
  const columns = [
    "Person",
    "Kind",
    "State",
    "For",
    "Processor",
    "Memory",
    ...(hasGpu ? ["GPU memory"] : []),
    "Traffic",
  ];

  return (
    <>
      <dl class="class-gauges">
        <Gauge label="Seats" used={seated.length} of={answer.seats} text={String} />
        <Gauge label="Memory" used={total("memory_bytes")} of={answer.memory_bytes} text={bytesText} />
        {hasGpu && (
          <Gauge label="GPU memory" used={total("device_bytes")} of={answer.device_bytes} text={bytesText} />
        )}
        <div>
          <dt>In the queue</dt>
          <dd>{queue.length}</dd>
        </div>
      </dl>
      <Fault text={fault} />
      {answer.runs.length === 0 ? (
        <Empty icon="chart" title="Nothing is running" />
      ) : (
        <Table label="Runs" columns={columns}>
          {[...seated, ...queue].map((run) => (
            <tr key={run.id}>
              <th scope="row">{personText(run)}</th>
              <td>{run.kind}</td>
              <td>
                <Badge tone={run.state === "running" ? "good" : undefined}>
                  {run.place ? `queued, no. ${run.place}` : run.state}
                </Badge>{" "}
                {run.slowed && <Badge tone="danger">slowed</Badge>}
              </td>
              <td>{run.age_seconds !== null && secondsText(run.age_seconds)}</td>
              <td>{secondsText(run.cpu_seconds)}</td>
              <td>{bytesText(run.memory_bytes)}</td>
              {hasGpu && <td>{bytesText(run.device_bytes)}</td>}
              <td>{bytesText(run.bytes_in + run.bytes_out)}</td>
              <td>
                <Button
                  class="small"
                  icon="stop"
                  aria-label={`Stop the ${run.kind} of ${personText(run)}`}
                  onClick={() => act(() => ask("DELETE", `seats/${run.id}`))}
                >
                  Stop
                </Button>
              </td>
            </tr>
          ))}
        </Table>
      )}
      <p class="faint">
        Serving {answer.backend}.{answer.public && " Anyone who can reach the server may run."} A resting run
        has finished, and gives its seat up when someone needs it.
      </p>
    </>
  );
}

function Gauge({
  label,
  used,
  of,
  text,
}: {
  label: string;
  used: number;
  of: number;
  text(amount: number): string;
}) {
  return (
    <div style={{ "--filled": `${Math.min((100 * used) / of, 100)}%` }}>
      <dt>{label}</dt>
      <dd>
        {text(used)} <small>of {text(of)}</small>
      </dd>
    </div>
  );
}
