// Lists of a file's lines, as they are typed and told: 3, 7-9.

import { MAX_ROWS } from "./records.ts";

/** Gives nothing for text that is no such list, or a longer one than any table. */
export function readLines(text: string): number[] | undefined {
  const lines = new Set<number>();
  for (const part of text.replace(/\s*[-–]\s*/g, "-").match(/[^\s,;]+/g) ?? []) {
    const [, first, last = first] = /^([1-9]\d{0,8})(?:-(\d{1,9}))?$/.exec(part) ?? [];
    const count = Number(last) - Number(first) + 1;
    if (!(count > 0 && lines.size + count <= MAX_ROWS)) return undefined;
    for (let line = Number(first); line <= Number(last); line++) lines.add(line);
  }
  return [...lines];
}

export function writeLines(lines: readonly number[]): string {
  const all = new Set(lines);
  const sorted = [...all].sort((a, b) => a - b);
  const ends = sorted.filter((line) => !all.has(line + 1));
  return sorted
    .filter((line) => !all.has(line - 1))
    .map((start, index) => (start === ends[index] ? start : `${start}-${ends[index]}`))
    .join(", ");
}
