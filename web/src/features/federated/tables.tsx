import { brief } from "../../lib/format.ts";
import { IconButton } from "../../ui/IconButton.tsx";
import { Badge, Table } from "../../ui/Table.tsx";
import { type Experiment, type FinishedRound, isPresent } from "./api.ts";

const ROUNDS_SHOWN = 10;
const ENDINGS = { complete: "with none to wait for", deadline: "at its deadline", manager: "by the manager" };

interface MemberProps {
  experiment: Experiment;
  onRemove: ((name: string) => void) | undefined;
}

export function MemberTable({ experiment: { members, rounds }, onRemove }: MemberProps) {
  if (members.length === 0) return <p class="faint">Nobody has joined yet.</p>;
  const latest = new Map(rounds.flatMap(({ updates }) => updates.map((each) => [each.name, each] as const)));
  return (
    <Table label="Members" columns={["Member", "State", "Samples", "Last loss"]}>
      {members
        .toSorted((a, b) => Number(isPresent(b)) - Number(isPresent(a)))
        .map((member) => {
          const { name, state } = member;
          return (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td>
                <Badge tone={state === "sent" ? "good" : isPresent(member) ? undefined : "danger"}>
                  {state}
                </Badge>
              </td>
              <td>{latest.get(name)?.samples.toLocaleString("en")}</td>
              <td>{lossText(latest.get(name)?.loss)}</td>
              <td>
                {onRemove && isPresent(member) && (
                  <IconButton icon="close" label={`Remove ${name}`} onClick={() => onRemove(name)} />
                )}
              </td>
            </tr>
          );
        })}
    </Table>
  );
}

export function RoundTable({ rounds }: { rounds: FinishedRound[] }) {
  if (rounds.length === 0) return null;
  return (
    <Table label="The last rounds" columns={["Round", "Updates", "Samples", "Loss", "Ended", "Missing"]}>
      {rounds
        .slice(-ROUNDS_SHOWN)
        .toReversed()
        .map(({ number, updates, samples, loss, ending, missing }) => (
          <tr key={number}>
            <th scope="row">{number}</th>
            <td>{updates.length}</td>
            <td>{samples.toLocaleString("en")}</td>
            <td>{lossText(loss)}</td>
            <td>{ENDINGS[ending]}</td>
            <td title={missing.join(", ")}>{missing.join(", ")}</td>
            <td />
          </tr>
        ))}
    </Table>
  );
}

function lossText(loss: number | null | undefined): string {
  return typeof loss === "number" ? brief(loss) : "";
}
