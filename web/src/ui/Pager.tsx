import { useState } from "preact/hooks";
import { Button } from "./Button.tsx";

const PAGE = 100;

export interface Pages {
  /** For a route that lists things newest first. */
  query: string;
  /** The last id of each page before this one. */
  passed: string[];
  turn(passed: string[]): void;
}

export function usePages(): Pages {
  const [passed, turn] = useState<string[]>([]);
  return { query: `limit=${PAGE}${passed.length > 0 ? `&before=${passed.at(-1)}` : ""}`, passed, turn };
}

/** Shows nothing while all fits on one page. */
export function Pager({ pages: { passed, turn }, shown }: { pages: Pages; shown: { id: string }[] }) {
  const last = shown[PAGE - 1]?.id;
  if (passed.length === 0 && !last) return null;
  return (
    <div class="actions">
      <Button disabled={passed.length === 0} onClick={() => turn(passed.slice(0, -1))}>
        Newer
      </Button>
      <Button disabled={!last || passed.includes(last)} onClick={() => last && turn([...passed, last])}>
        Older
      </Button>
    </div>
  );
}
