import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { HandIn } from "../features/classroom/api.ts";
import { CopyField } from "./fields.tsx";

interface TableProps {
  label: string;
  columns: string[];
  children: ComponentChildren;
}

/** It scrolls sideways where it must. A last column is added, for buttons. */
export function Table({ label, columns, children }: TableProps) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section class="class-table" aria-label={label} tabIndex={0}>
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
    <span class="class-badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function RunBadge({ run, edited }: Pick<HandIn, "run" | "edited">) {
  const tone = run === "failed" ? "danger" : run === "finished" && !edited ? "good" : undefined;
  return <Badge tone={tone}>{`${run === "none" ? "not run" : run}${edited ? ", then edited" : ""}`}</Badge>;
}

/** One link. A machine on several networks has an address on each. */
export function Address({ label, urls }: { label: string; urls: string[] }) {
  const [chosen, setChosen] = useState(0);
  return (
    <div class="class-address">
      <CopyField label={label} text={urls[chosen] ?? ""} isPrimary />
      {urls.length > 1 && (
        <select
          aria-label="This machine's address"
          onChange={(event) => setChosen(event.currentTarget.selectedIndex)}
        >
          {urls.map((url) => (
            <option key={url}>{new URL(url).hostname}</option>
          ))}
        </select>
      )}
    </div>
  );
}
