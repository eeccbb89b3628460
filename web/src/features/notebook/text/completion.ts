// One list of completions, from what Python has now and from what the editor can tell by reading.

import type {
  Completion,
  CompletionContext,
  CompletionResult,
  CompletionSource,
} from "@codemirror/autocomplete";
import { isInText } from "../../../editor/help/calls.ts";
import type { Completions } from "../../../protocol/cells.ts";

type Complete = (source: string, cursor: number) => Promise<Completions | null>;

/** The list does not wait longer for Python. */
const PATIENCE_MS = 1000;
const DEFINED = /^(?:(?:def|class) +|(?:import|from) .*\bas +)(\w+)|^(\w+) *=(?!=)/gm;

/** `program` gives all of the notebook's code. */
export function joinedCompletion(complete: Complete, program: () => string): CompletionSource {
  return async (context) => {
    const { state, pos, explicit } = context;
    if (!explicit && (isInText(state, pos) || !context.matchBefore(/[A-Za-z_]\w*\.?|[)\]]\.|^%+/)))
      return null;
    const sources = state.languageDataAt<CompletionSource>("autocomplete", pos);
    const [live, ...read] = await Promise.all([
      fromPython(context, complete),
      ...sources.map((source) => source(context)),
      fromOtherCells(context, program),
    ]);
    const from = live?.from ?? read.find((result) => result)?.from;
    if (from === undefined) return null;

    // After a dot, reading only guesses what the object is. Where both know a name, reading has its documentation.
    const isCertain = live && state.sliceDoc(from - 1, from) === ".";
    const liveNames = new Set(live?.options.map(({ label }) => label));
    const options = new Map<string, Completion>();
    for (const option of read.flatMap((result) => (result?.from === from ? result.options : []))) {
      if (isCertain ? liveNames.has(option.label) : !liveNames.has(option.label) || option.info)
        options.set(option.label, options.get(option.label) ?? option);
    }
    for (const option of live?.options ?? []) options.set(option.label, options.get(option.label) ?? option);

    // Python has named only what begins with the text so far.
    const typed = state.sliceDoc(from, pos);
    const validFor = (text: string) => text.startsWith(typed) && /^\w*$/.test(text.slice(typed.length));
    return { from, options: [...options.values()], validFor };
  };
}

async function fromPython(
  { state, pos }: CompletionContext,
  complete: Complete,
): Promise<CompletionResult | null> {
  const late = new Promise<null>((resolve) => setTimeout(resolve, PATIENCE_MS, null));
  const found = await Promise.race([complete(state.doc.toString(), pos), late]);
  if (!found?.items.length || found.start > pos) return null;
  const options = found.items.map(({ text, kind, detail }) => ({ label: text, type: kind, detail }));
  return { from: found.start, options };
}

function fromOtherCells(context: CompletionContext, program: () => string): CompletionResult | null {
  const word = context.matchBefore(/\.?\w+/);
  if (!word || word.text.startsWith(".") || isInText(context.state, context.pos)) return null;
  const names = [...program().matchAll(DEFINED)].map(([, defined, assigned]) => defined ?? assigned ?? "");
  return { from: word.from, options: names.map((label) => ({ label })) };
}
