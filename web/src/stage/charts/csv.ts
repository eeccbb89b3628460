import type { Line } from "./model.ts";

const ROWS_PER_PIECE = 50_000;

/** Every point as it was logged, a row each. */
export function csvOf(lines: readonly Line[]): Blob {
  const pieces = ["\ufeffname,source,run,restart,step,value\r\n"];
  for (const { name, source, run, restart, steps, values, length } of lines) {
    const opening = `${cell(name)},${cell(source)},${run},${restart},`;
    for (let start = 0; start < length; start += ROWS_PER_PIECE) {
      const part = steps.subarray(start, Math.min(start + ROWS_PER_PIECE, length));
      pieces.push(Array.from(part, (step, at) => `${opening}${step},${values[start + at]}\r\n`).join(""));
    }
  }
  return new Blob(pieces, { type: "text/csv" });
}

/** An apostrophe keeps a spreadsheet from reading a name as a formula, a number or a date. */
function cell(text: string): string {
  const guard = /^(\s*[=+\-@]|[\t\r]|[\d\s.,:/eE%+-]*\d[\s%]*$)/.test(text) ? "'" : "";
  return `"${guard}${text.replaceAll('"', '""')}"`;
}
