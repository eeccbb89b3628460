// The first rows as the script will get them, under each column's role and a line about all its values.

import { type ChoiceProps, Options } from "./Choices.tsx";
import type { Role } from "./plan.ts";

const ROLES: Record<Role, string> = { number: "Number", category: "Category", unused: "Left out" };

export function TablePreview({ plan: { columns, lines }, choices, choose }: ChoiceProps) {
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
                <small>{column.about}</small>
                {column.role === "target" ? (
                  <span class="target-badge">Target</span>
                ) : (
                  <select
                    aria-label={`Use of ${column.name}`}
                    value={choices.roles?.[column.index] ?? column.role}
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
              {columns.map(({ index, role, kind, cells }) => {
                const { written, value } = cells[row] ?? {};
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
