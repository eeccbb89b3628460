import type { ComponentChildren } from "preact";
import "./table.css";

interface TableProps {
  label: string;
  columns: string[];
  children: ComponentChildren;
}

/** It scrolls sideways where it must. A last column is added, for buttons. */
export function Table({ label, columns, children }: TableProps) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="data-table" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
            <td />
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}

export function Badge({
  tone,
  children,
}: {
  tone?: "good" | "danger" | undefined;
  children: ComponentChildren;
}) {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}
