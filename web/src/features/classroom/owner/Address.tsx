import { useState } from "preact/hooks";
import { CopyField } from "../../../ui/fields.tsx";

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
