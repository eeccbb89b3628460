// Reads the code around the cursor: the name before it, and the call that it is in.

import { ensureSyntaxTree, syntaxTree } from "@codemirror/language";
import type { EditorState } from "@codemirror/state";

type SyntaxNode = ReturnType<typeof syntaxTree>["topNode"];

export interface Call {
  /** Begins with a dot if it follows an expression that is no plain name. */
  name: string;
  from: number;
  /** The argument at the cursor: its keyword, or else its position. */
  argument: string | number;
}

export function nameBefore({ doc }: EditorState, position: number): string {
  const line = doc.lineAt(position);
  const before = doc.sliceString(Math.max(line.from, position - 200), position);
  const name = /[\w.]*$/.exec(before)?.[0] ?? "";
  const followsExpression = /[)\]]$/.test(before.slice(0, before.length - name.length));
  return /^[A-Za-z_]/.test(name) || (name.startsWith(".") && followsExpression) ? name : "";
}

export function isInText(state: EditorState, position: number): boolean {
  return /String$|Comment/.test(syntaxTree(state).resolveInner(position, -1).name);
}

export function callAt(state: EditorState, position: number): Call | undefined {
  // On a busy machine the editor's own parse may not have reached the cursor.
  const tree = ensureSyntaxTree(state, position, 250) ?? syntaxTree(state);
  let node: SyntaxNode | null = tree.resolveInner(position, -1);
  while (node && (node.name !== "ArgList" || (node.to === position && node.lastChild?.name === ")"))) {
    node = node.parent;
  }
  const name = node && nameBefore(state, node.from);
  if (!node || !name) return undefined;
  const commas = node.getChildren(",").filter(({ to }) => to <= position);
  const keyword = /^\s*(\w+)\s*=(?!=)/.exec(state.sliceDoc(commas.at(-1)?.to ?? node.from + 1, node.to));
  return { name, from: node.from - name.length, argument: keyword?.[1] ?? commas.length };
}

export function parameterName(parameter: string): string {
  return /^\**\w*/.exec(parameter)?.[0] ?? "";
}

/** Which of `parameters` takes an argument, or -1. */
export function parameterFor(parameters: readonly string[], argument: Call["argument"]): number {
  const names = parameters.map(parameterName);
  if (typeof argument === "string") return names.indexOf(argument);
  const star = names.findIndex((name) => name.startsWith("*"));
  if (star < 0 || argument < star) return argument < names.length ? argument : -1;
  return /^\*\w/.test(names[star] ?? "") ? star : -1;
}
