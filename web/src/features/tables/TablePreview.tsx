// The first and last rows as the script will get them, under each column's role and a line about all its values.

import { Select } from "../../ui/Select.tsx";
import { type ChoiceProps, optionsOf } from "./Choices.tsx";
import type { Role } from "./plan.ts";
import type { ShownRow } from "./source.ts";

const ROLES = optionsOf<Role>({ number: "Number", category: "Category", unused: "Left out" });
const PARTS = { first: "", last: "The last rows", totals: "Taken for totals" };

export function TablePreview({ plan: { columns, rows }, choices, choose }: ChoiceProps) {
  function setUsed({ line, part }: ShownRow, isUsed: boolean): void {
    const listed = (lines: readonly number[] = [], has = false) => [
      ...lines.filter((other) => other !== line),
      ...(has ? [line] : []),
    ];
    const isTotal = part === "totals";
    choose({
      leftOut: listed(choices.leftOut, !isUsed && !isTotal),
      kept: listed(choices.kept, isUsed && isTotal),
    });
  }

  const rowView = (row: ShownRow) => (
    <tr key={row.line} data-used={row.isUsed}>
      <th scope="row">
        <label>
          {row.line}
          <input
            type="checkbox"
            aria-label={`Use line ${row.line}`}
            checked={
              !choices.leftOut?.includes(row.line) &&
              (row.part !== "totals" || Boolean(choices.kept?.includes(row.line)))
            }
            onChange={(event) => setUsed(row, event.currentTarget.checked)}
          />
        </label>
      </th>
      {columns.map(({ index, role, kind }) => {
        const { written, value } = row.cells[index] ?? {};
        const read = value === undefined ? <mark>{written}</mark> : (value ?? <i>empty</i>);
        return (
          <td key={index} data-role={role} data-kind={kind} title={written}>
            {row.isUsed ? read : <s>{written}</s>}
          </td>
        );
      })}
    </tr>
  );

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="table-preview" aria-label="The first and last rows" tabIndex={0}>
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
                  <Select
                    aria-label={`Use of ${column.name}`}
                    value={choices.roles?.[column.index] ?? column.role}
                    options={ROLES}
                    onChange={(role) => choose({ roles: { ...choices.roles, [column.index]: role } })}
                  />
                )}
              </th>
            ))}
          </tr>
        </thead>
        {Object.entries(PARTS).map(([part, title]) => {
          const some = rows.filter((row) => row.part === part);
          return (
            some.length > 0 && (
              <tbody key={part}>
                {title && (
                  <tr>
                    <th scope="rowgroup" colSpan={columns.length + 1}>
                      {title}
                    </th>
                  </tr>
                )}
                {some.map(rowView)}
              </tbody>
            )
          );
        })}
      </table>
    </section>
  );
}
