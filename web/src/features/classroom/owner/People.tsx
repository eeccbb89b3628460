// Everyone who has ever joined, also those whose lessons are gone.

import { useState } from "preact/hooks";
import { ask } from "../../../api/client.ts";
import { type PolledRoute, usePolled } from "../../../api/polling.ts";
import type * as Rest from "../../../protocol/rest.ts";
import { Button } from "../../../ui/Button.tsx";
import { Empty } from "../../../ui/Empty.tsx";
import { Fault } from "../../../ui/Fault.tsx";
import { Table } from "../../../ui/Table.tsx";
import { Address } from "./Address.tsx";

export function People() {
  const { answer, fault, act } = usePolled<Rest.PersonSummary[]>("people");
  const { reset, resetLink } = useReset(act);
  const people = answer?.toSorted((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return (
    <>
      <Fault text={fault} />
      {resetLink}
      {people?.length === 0 && <Empty icon="people" title="Nobody has joined yet" />}
      {people && people.length > 0 && (
        <Table label="People" columns={["Name", "Password", "May run"]}>
          {people.map(({ id, name, has_password, admitted }) => (
            <tr key={id}>
              <th scope="row">{name}</th>
              <td>{has_password ? "yes" : "none"}</td>
              <td>{admitted ? "yes" : "no"}</td>
              <td>
                <Button
                  class="small"
                  aria-label={`Reset password of ${name}`}
                  onClick={() => reset(id, name)}
                >
                  Reset password
                </Button>
              </td>
            </tr>
          ))}
        </Table>
      )}
    </>
  );
}

/** Makes a link that resets a password, and shows it. */
export function useReset(act: PolledRoute<unknown>["act"]) {
  const [made, setMade] = useState<{ name: string; urls: string[] }>();
  const reset = (person: string, name: string) =>
    act(async () => setMade({ name, ...(await ask<Rest.PersonalLink>("POST", `people/${person}/reset`)) }));
  const resetLink = made && (
    <div key={made.urls[0]} ref={reveal}>
      <Address label={`For ${made.name} alone. It works once, within a week`} urls={made.urls} />
    </div>
  );
  return { reset, resetLink };
}

/** The row that was chosen may be far down a long table. */
function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}
