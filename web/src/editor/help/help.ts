// Completion, signatures, summaries on hover, and a warning under a name that does not exist.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { pythonLanguage } from "@codemirror/lang-python";
import { syntaxTree } from "@codemirror/language";
import { type Diagnostic, linter } from "@codemirror/lint";
import { type EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, showTooltip, type Tooltip } from "@codemirror/view";
import { type Call, callAt, isInText, nameBefore, parameterFor, parameterName } from "./calls.ts";
import { Names } from "./names.ts";
import { type Entry, loadReference, type Scope, TOP } from "./reference.ts";

type NamesIn = (state: EditorState) => Names;

const IMPORTING = /^\s*(?:from|import)\s+(?:([\w.]+)\.)?\w*$/;
const IMPORTING_FROM = /^\s*from\s+([\w.]+)\s+import\s+\(?(?:[\w ]+,\s*)*\w*$/;
const MAX_SIGNATURES = 3;
const WORD = /^\w*$/;

export async function loadHelp(program: (() => string) | undefined): Promise<Extension> {
  const reference = await loadReference();
  let latest: { doc: EditorState["doc"]; names: Names } | undefined;
  const namesIn: NamesIn = ({ doc }) => {
    if (latest?.doc !== doc) latest = { doc, names: new Names(reference, `${doc}\n${program?.() ?? ""}`) };
    return latest.names;
  };
  return [
    pythonLanguage.data.of({ autocomplete: (context: CompletionContext) => complete(context, namesIn) }),
    pythonLanguage.data.of({ describe: (state: EditorState) => describe(state, namesIn(state)) }),
    signatureHints(namesIn),
    hoverTooltip((view, position) => summaryAt(view.state, position, namesIn), { hoverTime: 500 }),
    linter(({ state }) => missingNames(state, namesIn(state))),
    EditorView.contentAttributes.of({ "data-help": "ready" }),
  ];
}

function complete({ state, pos, explicit }: CompletionContext, namesIn: NamesIn): CompletionResult | null {
  if (isInText(state, pos)) return null;
  const names = namesIn(state);
  const line = state.sliceDoc(state.doc.lineAt(pos).from, pos);
  const name = nameBefore(state, pos);
  const cut = name.lastIndexOf(".");
  const from = pos - (name.length - cut - 1);
  const importing = IMPORTING.exec(line) ?? IMPORTING_FROM.exec(line);
  if (importing) {
    const scope = importing[1] ? names.absolute(importing[1])?.scope : TOP;
    return completionsIn(names.scope(scope), from, IMPORTING.test(line) ? "module" : undefined);
  }
  if (cut >= 0) return completionsIn(names.membersOf(name.slice(0, cut)), from);

  const call = name || explicit ? callAt(state, pos) : undefined;
  if (!call || typeof call.argument === "string") return null;
  const keywords = (names.entry(call.name)?.signatures ?? []).flat().map(parameterName);
  const options = [...new Set(keywords)]
    .filter((each) => /^[a-z]/.test(each))
    .map((keyword) => ({ label: `${keyword}=`, detail: "argument", boost: 1 }));
  return { from, options, validFor: WORD };
}

function completionsIn(
  scope: Scope | undefined,
  from: number,
  only?: Entry["kind"],
): CompletionResult | null {
  if (!scope) return null;
  const options = [...scope]
    .filter(([, { kind }]) => kind === (only ?? kind))
    .map(
      ([label, entry]): Completion => ({
        label,
        detail: entry.kind === "function" || entry.kind === "value" ? "" : entry.kind,
        boost: entry.summary ? 0 : -1,
        info: () => (entry.signatures || entry.summary ? card(label, entry) : null),
      }),
    );
  return { from, options, validFor: WORD };
}

const dismiss = StateEffect.define<null>();

/** A call's signature appears when it is typed in, and goes when the cursor leaves it. */
function signatureHints(namesIn: NamesIn): Extension {
  const shown = StateField.define<Tooltip | null>({
    create: () => null,
    update(tooltip, transaction) {
      const { state, selection, effects } = transaction;
      if (effects.some((effect) => effect.is(dismiss))) return null;
      if (!transaction.isUserEvent("input") && !(tooltip && (selection || transaction.docChanged)))
        return tooltip;
      const call = callAt(state, state.selection.main.head);
      const entry = call && namesIn(state).entry(call.name);
      if (!call || !entry?.signatures) return null;
      const label = call.name.slice(call.name.lastIndexOf(".") + 1);
      return { pos: call.from, above: true, create: () => ({ dom: card(label, entry, call.argument) }) };
    },
    provide: (field) => showTooltip.from(field),
  });
  function hide(view: EditorView): boolean {
    if (view.state.field(shown, false)) view.dispatch({ effects: dismiss.of(null) });
    return false;
  }
  return [
    shown,
    keymap.of([{ key: "Escape", run: hide }]),
    EditorView.focusChangeEffect.of((_, hasFocus) => (hasFocus ? null : dismiss.of(null))),
  ];
}

/** The name at the cursor, or else the call around it. */
function describe(state: EditorState, names: Names): HTMLElement | undefined {
  const { head } = state.selection.main;
  for (const name of [nameBefore(state, state.wordAt(head)?.to ?? head), callAt(state, head)?.name]) {
    const entry = name && names.entry(name);
    if (entry && (entry.signatures || entry.summary))
      return card(name.slice(name.lastIndexOf(".") + 1), entry);
  }
  return undefined;
}

function summaryAt(state: EditorState, position: number, namesIn: NamesIn): Tooltip | null {
  const word = state.wordAt(position);
  const entry = word && !isInText(state, word.to) && namesIn(state).entry(nameBefore(state, word.to));
  if (!entry || !(entry.signatures || entry.summary)) return null;
  const dom = card(state.sliceDoc(word.from, word.to), entry);
  return { pos: word.from, end: word.to, above: true, create: () => ({ dom }) };
}

function missingNames(state: EditorState, names: Names): Diagnostic[] {
  const found: Diagnostic[] = [];
  syntaxTree(state).iterate({
    enter({ name, from, to }) {
      // The name at the cursor is still being typed, and one that is assigned to need not exist.
      if (name !== "PropertyName" || to === state.selection.main.head) return;
      if (/^ *=(?!=)/.test(state.sliceDoc(to, to + 4))) return;
      const message = names.problemWith(nameBefore(state, to));
      if (message) found.push({ from, to, severity: "warning", message });
    },
  });
  return found;
}

function card(
  label: string,
  { signatures = [], returns, summary }: Entry,
  argument?: Call["argument"],
): HTMLElement {
  const element = (tag: string, ...children: (Node | string)[]) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };
  const dom = Object.assign(element("div"), { className: "cm-help" });
  for (const parameters of signatures.slice(0, MAX_SIGNATURES)) {
    const active = argument === undefined ? -1 : parameterFor(parameters, argument);
    const arrow = returns && signatures.length === 1 ? ` → ${returns}` : "";
    const listed = parameters.flatMap((each, index) => [", ", index === active ? element("b", each) : each]);
    dom.append(element("code", `${label}(`, ...listed.slice(1), `)${arrow}`));
  }
  if (summary) dom.append(element("p", summary));
  return dom;
}
