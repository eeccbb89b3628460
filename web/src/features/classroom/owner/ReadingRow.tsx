// Above a student's work: whose it is, and the ways on from there.

import type { ComponentChildren } from "preact";
import { Button } from "../../../ui/Button.tsx";
import type { Member } from "../api.ts";

interface Props {
  people: Member[];
  place: number;
  read(person: string | undefined): void;
  /** Makes the work a project, once it can be. */
  open: (() => void) | undefined;
  children?: ComponentChildren;
}

export function ReadingRow({ people, place, read, open, children }: Props) {
  const neighbour = (label: string, member: Member | undefined) => (
    <Button disabled={!member} onClick={() => read(member?.person)}>
      {label}
    </Button>
  );
  return (
    <div class="class-row">
      <Button class="quiet" icon="table" onClick={() => read(undefined)}>
        Back
      </Button>
      <h3 class="class-title">{people[place]?.name}</h3>
      {children ?? <span class="spacer" />}
      <div class="button-group">
        {neighbour("Previous", people[place - 1])}
        {neighbour("Next", people[place + 1])}
      </div>
      <Button class="primary" disabled={!open} onClick={open}>
        Open as a project
      </Button>
    </div>
  );
}
