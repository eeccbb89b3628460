import { usePolled } from "../../../api/polling.ts";
import type * as Rest from "../../../protocol/rest.ts";
import { Fault } from "../../../ui/Fault.tsx";
import { Badge, Table } from "../../../ui/Table.tsx";
import { personText } from "./format.ts";

export function Activity() {
  const { answer = [], fault } = usePolled<Rest.LoggedEvent[]>("events");
  return (
    <>
      <p class="faint">
        The latest lines of the server's log, which is <code>events.jsonl</code> in its data folder unless{" "}
        <code>--log</code> says otherwise. Prometheus can read <code>/metrics</code> with your token.
      </p>
      <Fault text={fault} />
      <Table label="Activity" columns={["Time", "Event", "Person", "Detail"]}>
        {answer.map((line, index) => (
          <tr key={index}>
            <td>{new Date(line.time).toLocaleTimeString("en")}</td>
            <td>{line.event.replaceAll("_", " ")}</td>
            <td>{line.person && personText(line)}</td>
            <td class="class-note" title={line.reason} colSpan={2}>
              {line.limit && <Badge tone="danger">{line.limit}</Badge>}{" "}
              {line.reason ?? (line.problem && `${line.problem.replaceAll("-", " ")} (${line.status})`)}
            </td>
          </tr>
        ))}
      </Table>
    </>
  );
}
