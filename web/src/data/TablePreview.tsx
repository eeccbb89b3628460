// The first rows as the script will get them, under each column's role and a line about all its values.

import { type ChoiceProps, Options } from "./Choices.tsx";
import type { Profile } from "./columns.ts";
import type { PlannedColumn, Role } from "./plan.ts";

const SHOWN_CELLS = 2000;
const SHOWN_ROWS = 50;
const ROLES: Record<Role, string> = { number: "Number", category: "Category", unused: "Left out" };

export function TablePreview({
  plan: { columns },
  profiles,
  choices,
  choose,
}: ChoiceProps & { profiles: Profile[] }) {
  const lines =
    profiles[0]?.lines.slice(0, Math.min(SHOWN_ROWS, Math.ceil(SHOWN_CELLS / columns.length))) ?? [];
  const setRole = (index: number, role: string) =>
    choose({ roles: { ...choices.roles, [index]: role as Role } });

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="table-preview" aria-label="The first rows" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">Line</th>
            {columns.map((column) => (
              <th key={column.index} scope="col" data-role={column.role} data-kind={column.kind}>
                <strong class="clipped" title={column.name}>
                  {column.name}
                </strong>
                <small>{about(column)}</small>
                {column.role === "target" ? (
                  <span class="target-badge">Target</span>
                ) : (
                  <select
                    aria-label={`Use of ${column.name}`}
                    value={column.role}
                    onChange={(event) => setRole(column.index, event.currentTarget.value)}
                  >
                    <Options options={ROLES} />
                  </select>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {lines.map((line, row) => (
            <tr key={line}>
              <th scope="row">{line}</th>
              {columns.map(({ index, role, kind, values }) => {
                const written = profiles[index]?.cells[row];
                const value = values[row];
                return (
                  <td key={index} data-role={role} data-kind={kind} title={written}>
                    {value === undefined ? <mark>{written}</mark> : (value ?? <i>empty</i>)}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function about(column: PlannedColumn): string {
  const { role, drawback, kind, values, question } = column;
  if (role === "unused" && drawback) return drawback;
  if (question) return "needs an answer";
  const given = values.filter((value) => value !== null);
  const empty = given.length < values.length ? `, ${values.length - given.length} empty` : "";
  if (kind === "category" || given.length === 0) return `${column.different} different${empty}`;
  const numbers = given as number[];
  return `${numbers.reduce((a, b) => Math.min(a, b))} to ${numbers.reduce((a, b) => Math.max(a, b))}${empty}`;
}
