import { usePolled } from "../../api/polling.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { KindUse, PersonUse, WholeStorage } from "../../protocol/rest.ts";
import { Fault } from "../../ui/Fault.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";
import { Listing } from "../../ui/Sheet.tsx";

export function nameOf({ id, name }: PersonUse): string {
  return id === "owner" ? "You" : (name ?? `A former member (${id.slice(0, 6)})`);
}

const byKind = (kinds: KindUse[]) => kinds.map(({ title, size }) => `${title} ${sizeText(size)}`).join(" · ");

export function WholeStore({ onChosen }: { onChosen(person: PersonUse): void }) {
  const { answer, fault } = usePolled<WholeStorage>("storage/all");
  if (!answer) return <Fault text={fault} />;
  const { used, limit, disk, kinds, people } = answer;
  const rows = people.map((person) => ({
    key: person.id,
    title: `${nameOf(person)}: ${sizeText(person.size)}`,
    detail: byKind(person.kinds),
    choose: () => onChosen(person),
  }));
  return (
    <>
      <div class="listed">
        <ProgressBar
          label={`The store holds ${sizeText(used)} of ${sizeText(limit)}`}
          fraction={used / limit}
        />
        <small>{byKind(kinds)}</small>
      </div>
      <div class="listed">
        <ProgressBar
          label={`The disk has ${sizeText(disk.free)} free of ${sizeText(disk.size)}`}
          fraction={1 - disk.free / disk.size}
        />
        <small>The last {sizeText(disk.reserve)} are kept for code and hand-ins.</small>
      </div>
      <Fault text={fault} />
      <Listing label="People" rows={rows} empty={null} />
    </>
  );
}
