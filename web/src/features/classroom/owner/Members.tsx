import { ask } from "../../../api/client.ts";
import type { PolledRoute } from "../../../api/polling.ts";
import { brief, counted, dateOf } from "../../../lib/format.ts";
import { Icon } from "../../../ui/Icon.tsx";
import { Menu, type MenuItem } from "../../../ui/Menu.tsx";
import { Badge, Table } from "../../../ui/Table.tsx";
import type { HandIn, Link, Member } from "../api.ts";
import { useReset } from "./People.tsx";
import { RunBadge } from "./RunBadge.tsx";

const CHART_COLUMNS = 3;

interface Props {
  link: Link;
  members: Member[];
  read(person: string): void;
  readCopy(person: string): void;
  act: PolledRoute<unknown>["act"];
}

export function Members({ link, members, read, readCopy, act }: Props) {
  const { reset, resetLink } = useReset(act);
  const isLesson = link.instructions !== null;
  const charts = commonestLines(members);
  const columns = isLesson
    ? ["Handed in", "Run", "Changed", ...charts.map((name) => `Last ${name}`), "Note"]
    : ["Joined"];

  function itemsFor({ person, name, removed }: Member): (MenuItem | false)[] {
    const path = `links/${link.id}/members/${person}`;
    return [
      isLesson && { label: "Read their copy", icon: "code", act: () => readCopy(person) },
      { label: "Reset password", icon: "link", act: () => reset(person, name) },
      {
        label: removed ? "Let back in" : `Remove from this ${isLesson ? "lesson" : "link"}`,
        icon: removed ? "undo" : "close",
        act: () => act(() => ask("PATCH", path, { removed: !removed })),
      },
    ];
  }

  return (
    <>
      {resetLink}
      <Table label="Members" columns={["Name", ...columns]}>
        {members.map((member) => {
          const {
            person,
            name,
            removed,
            joined,
            hand_ins: [latest],
          } = member;
          return (
            <tr key={person}>
              <th scope="row">
                {latest ? (
                  <button type="button" class="class-open" onClick={() => read(person)}>
                    {name}
                  </button>
                ) : (
                  name
                )}{" "}
                {removed && <Badge tone="danger">removed</Badge>}
              </th>
              {latest ? (
                <HandInCells handIn={latest} charts={charts} />
              ) : (
                <td class="faint" colSpan={columns.length}>
                  {isLesson ? "Nothing yet" : dateOf(joined)}
                </td>
              )}
              <td>
                <Menu label={`More for ${name}`} class="icon-button" items={() => itemsFor(member)}>
                  <Icon name="more" />
                </Menu>
              </td>
            </tr>
          );
        })}
      </Table>
    </>
  );
}

function HandInCells({ handIn, charts }: { handIn: HandIn; charts: string[] }) {
  const { created, number, changes, last, note } = handIn;
  return (
    <>
      <td>
        {dateOf(created)}
        {number > 1 && <span class="faint"> ({number} times)</span>}
      </td>
      <td>
        <RunBadge {...handIn} />
      </td>
      <td>{counted(changes, "file")}</td>
      {charts.map((name) => (
        <td key={name}>{Object.hasOwn(last, name) && brief(Number(last[name]))}</td>
      ))}
      <td class="class-note">{note}</td>
    </>
  );
}

function commonestLines(members: Member[]): string[] {
  const counts = new Map<string, number>();
  for (const name of members.flatMap(({ hand_ins }) => Object.keys(hand_ins[0]?.last ?? {}))) {
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, CHART_COLUMNS)
    .map(([name]) => name);
}
