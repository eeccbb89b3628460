// Finds a script's plain top-level constants, such as `lr = 0.1`, so that the table can name one that has changed.

const NUMBER = String.raw`[-+]?(?:\d[\d_]*(?:\.[\d_]*)?|\.\d+)(?:[eE][-+]?\d+)?`;
const ATOM = String.raw`(?:${NUMBER}(?: ?(?:\*\*|//|[*/]) ?${NUMBER})*|True|False|None|"[^"\\]{0,40}"|'[^'\\]{0,40}')`;
const VALUE = String.raw`(?:${ATOM}|[(\[] ?${ATOM}(?:, ?${ATOM})*,? ?[)\]])`;
const ASSIGNMENT = new RegExp(
  String.raw`^(?<names>\w+(?:, ?\w+)*)(?:: ?[\w.\[\], |]+?)? *= *(?<values>${VALUE}(?:, ?${VALUE})*) *(?:#.*)?$`,
);
const MAX_LINE_CHARS = 200;
/** Strings and comments, so that what only looks like a line of code is passed over, and brackets. */
const TOKEN = /"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*|[()[\]{}\n]/g;

export interface Constants {
  /** A name that is set more than once has each value. */
  values: Map<string, string>;
  /** The source without those values. */
  rest: string;
}

export function constantsOf(source: string): Constants {
  const values = new Map<string, string>();
  const rest = statementsOf(source.replaceAll("\r\n", "\n")).map((line) => {
    const found = line.length <= MAX_LINE_CHARS ? ASSIGNMENT.exec(line.trimEnd())?.groups : undefined;
    if (!found?.names || !found.values) return line;
    const names = found.names.split(/, ?/);
    const given = names.length > 1 ? (found.values.match(new RegExp(VALUE, "g")) ?? []) : [found.values];
    if (given.length !== names.length) return line;
    names.forEach((name, index) => {
      const before = values.get(name);
      values.set(name, `${before ? `${before} then ` : ""}${given[index]}`);
    });
    return `${found.names} =`;
  });
  return { values, rest: rest.join("\n") };
}

/** The lines, joined where a string or a bracket goes on. */
function statementsOf(source: string): string[] {
  const statements: string[] = [];
  let [start, depth] = [0, 0];
  for (const { 0: token, index } of source.matchAll(TOKEN)) {
    if ("([{".includes(token)) depth += 1;
    else if (")]}".includes(token)) depth = Math.max(depth - 1, 0);
    else if (token === "\n" && depth === 0) {
      statements.push(source.slice(start, index));
      start = index + 1;
    }
  }
  return [...statements, source.slice(start)];
}
