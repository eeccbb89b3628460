import { useState } from "preact/hooks";
import { ask } from "../../api/client.ts";
import { usePolled } from "../../api/polling.ts";
import { dateOf } from "../../lib/format.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { PersonStorage, StoredItem } from "../../protocol/rest.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { ProgressBar } from "../../ui/ProgressBar.tsx";

const PAGE = 50;

interface Props {
  workspace: Workspace;
  /** Whose items the owner is looking at, if not their own. */
  other?: { id: string; name: string };
}

export function Items({ workspace, other }: Props) {
  const [{ kind, offset }, setView] = useState({ kind: "", offset: 0 });
  const query = new URLSearchParams({ limit: `${PAGE}`, offset: `${offset}` });
  if (kind) query.set("kind", kind);
  if (other) query.set("person", other.id);
  const { answer, fault, act } = usePolled<PersonStorage>(`storage?${query}`);
  if (!answer) return <Fault text={fault} />;

  const { used, limit, kinds, items } = answer;
  const count = kinds.reduce((sum, each) => sum + (!kind || each.kind === kind ? each.count : 0), 0);
  const usage = `${other ? `${other.name} keeps` : "You keep"} ${sizeText(used)}`;
  const titleOf = (item: StoredItem) => kinds.find((each) => each.kind === item.kind)?.title;
  const nameOf = (item: StoredItem) => item.name || "Untitled";

  function remove(item: StoredItem): void {
    const what = `“${nameOf(item)}” (${titleOf(item)}, ${sizeText(item.size)})${other ? ` of ${other.name}` : ""}`;
    if (!confirm(`Delete ${what}? This cannot be undone.`)) return;
    void act(async () => {
      await ask("DELETE", `storage/items/${item.id}`);
      if (item.kind === "project" && item.key) await workspace.delete(item.key);
    });
  }

  function clearHistory(item: StoredItem): void {
    if (confirm(`Delete the earlier versions of “${nameOf(item)}”? The project stays as it is now.`))
      void act(() => ask("DELETE", `projects/${item.key}/versions`));
  }

  return (
    <>
      {limit === null ? (
        <strong>{usage}</strong>
      ) : (
        <ProgressBar label={`${usage} of ${sizeText(limit)}`} fraction={used / limit} />
      )}
      {(kinds.length > 0 || kind) && (
        <div class="storage-kinds">
          <Button aria-pressed={!kind} onClick={() => setView({ kind: "", offset: 0 })}>
            All
          </Button>
          {kinds.map((each) => (
            <Button
              key={each.kind}
              aria-pressed={kind === each.kind}
              onClick={() => setView({ kind: each.kind, offset: 0 })}
            >
              {each.title} <small>{sizeText(each.size)}</small>
            </Button>
          ))}
        </div>
      )}
      <Fault text={fault} />
      {items.length === 0 ? (
        <Empty icon="table" title="Nothing here takes any room" />
      ) : (
        <ul class="listing" aria-label="Stored items, largest first">
          {items.map((item) => (
            <li key={item.id} class="storage-item">
              <div class="listed">
                <strong class="clipped">{nameOf(item)}</strong>
                <small>{[titleOf(item), dateOf(item.created), item.note].filter(Boolean).join(" · ")}</small>
              </div>
              <div class="storage-actions">
                {item.kind === "project" && item.key && (
                  <IconButton
                    icon="clock"
                    label={`Clear the history of ${nameOf(item)}`}
                    onClick={() => clearHistory(item)}
                  />
                )}
                <span>{sizeText(item.size)}</span>
                <IconButton
                  icon="trash"
                  label={`Delete ${nameOf(item)}`}
                  disabled={!item.deletable}
                  onClick={() => remove(item)}
                />
              </div>
            </li>
          ))}
        </ul>
      )}
      {(offset > 0 || count > PAGE) && (
        <div class="actions">
          <Button disabled={offset === 0} onClick={() => setView({ kind, offset: offset - PAGE })}>
            Larger
          </Button>
          <Button disabled={offset + PAGE >= count} onClick={() => setView({ kind, offset: offset + PAGE })}>
            Smaller
          </Button>
        </div>
      )}
    </>
  );
}
