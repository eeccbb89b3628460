import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { counted } from "../../lib/format.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import type { NotebookEditor } from "./editing/editor.ts";
import { MAX_MATCHES, type Query } from "./editing/search.ts";

const AS_TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

export function SearchBar({ editor }: { editor: NotebookEditor }) {
  return editor.search.opened.value && <Bar editor={editor} />;
}

function Bar({ editor }: { editor: NotebookEditor }) {
  const { search } = editor;
  const field = useRef<HTMLInputElement>(null);
  const [replaced, setReplaced] = useState<number>();
  const [query, matches, current] = [search.query.value, search.matches.value, search.current.value];

  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, [search.opened.value]);

  function ask(changes: Partial<Query>): void {
    setReplaced(undefined);
    search.ask(changes, editor.active.value);
  }

  function close(): void {
    search.opened.value = null;
    editor.goTo(editor.active.value, { focus: "cell", show: "nothing" });
  }

  const onEnter = (act: (isShifted: boolean) => void) => (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.isComposing) act(event.shiftKey);
  };
  const option = (name: Exclude<keyof Query, "text">, label: string, text: string) => (
    <button
      type="button"
      class="icon-button notebook-option"
      aria-label={label}
      title={label}
      aria-pressed={query[name]}
      onClick={() => ask({ [name]: !query[name] })}
    >
      {text}
    </button>
  );

  function standing(): string {
    if (!query.text) return "";
    if (!search.pattern.value) return "Not a valid pattern";
    if (replaced) return `Replaced in ${counted(replaced, "cell")}`;
    if (!current) return "No matches";
    return `${matches.indexOf(current) + 1} of ${matches.length}${matches.length < MAX_MATCHES ? "" : "+"}`;
  }

  return (
    <search class="notebook-search" onKeyDown={({ key }) => key === "Escape" && close()}>
      <div>
        <input
          ref={field}
          aria-label="Find in all cells"
          placeholder="Find"
          value={query.text}
          {...AS_TYPED}
          onInput={(event) => ask({ text: event.currentTarget.value })}
          onKeyDown={onEnter((isShifted) => search.step(isShifted ? -1 : 1))}
        />
        <span class="notebook-standing" role="status">
          {standing()}
        </span>
        <IconButton icon="up" label="Previous match" disabled={!current} onClick={() => search.step(-1)} />
        <IconButton icon="down" label="Next match" disabled={!current} onClick={() => search.step(1)} />
      </div>
      <div>
        {option("matchesCase", "Match case", "Case")}
        {option("isWord", "Whole words", "Words")}
        {option("isPattern", "Regular expression", ".*")}
        {option("inOutputs", "Search outputs too", "Outputs")}
      </div>
      <div>
        <input
          aria-label="Replace with"
          placeholder="Replace with"
          value={search.replacement.value}
          {...AS_TYPED}
          onInput={(event) => (search.replacement.value = event.currentTarget.value)}
          onKeyDown={onEnter(() => search.replace())}
        />
        <Button class="small" onClick={() => search.replace()}>
          Replace
        </Button>
        <Button class="small" onClick={() => setReplaced(search.replaceAll())}>
          Replace all
        </Button>
        <IconButton icon="close" label="Close the search" onClick={close} />
      </div>
    </search>
  );
}
