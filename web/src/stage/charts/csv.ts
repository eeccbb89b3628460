import { differencesOf } from "../runs/differences.ts";
import type { ChartSet } from "./model.ts";

const ROWS_PER_PIECE = 50_000;
const MAX_SETTING_CHARS = 200;

/** Every point of the present and the ticked runs, a row each, with its run's name and the settings that differ. */
export async function csvOf(charts: ChartSet): Promise<Blob> {
  const { ticked, lines: present, restarted } = charts;
  await Promise.all(ticked.map((run) => charts.runs.keeper?.load(run)));
  const others = present.filter(({ run }) => !ticked.some(({ number }) => number === run));
  const lines = [...ticked.flatMap((run) => run.lines ?? []), ...restarted, ...others];
  const numbers = new Set(lines.map(({ run }) => run));
  const runs = charts.runs.all.filter(({ number }) => numbers.has(number));
  const differences = differencesOf(runs);
  const heads = differences.map(({ kind, name }) => `,${cell(kind === "code" ? name : `${kind} ${name}`)}`);
  const pieces = [`\ufeffname,source,run,restart,step,value,run name${heads.join("")}\r\n`];
  for (const { name, source, run: number, restart, steps, values, length } of lines) {
    const run = runs.find((each) => each.number === number);
    if (!run) continue;
    const opening = `${cell(name)},${cell(source)},${number},${restart},`;
    const settings = differences.map(({ values }) => `,${setting(values.get(run) ?? "")}`);
    const closing = `,${cell(run.title)}${settings.join("")}\r\n`;
    for (let start = 0; start < length; start += ROWS_PER_PIECE) {
      const part = steps.subarray(start, Math.min(start + ROWS_PER_PIECE, length));
      pieces.push(
        Array.from(part, (step, at) => `${opening}${step},${values[start + at]}${closing}`).join(""),
      );
    }
  }
  return new Blob(pieces, { type: "text/csv" });
}

/** A plain number stays one. */
function setting(text: string): string {
  if (/^-?(0|[1-9]\d{0,14})(\.\d+)?(e-?\d+)?$/.test(text)) return text;
  return cell(text.length > MAX_SETTING_CHARS ? `${text.slice(0, MAX_SETTING_CHARS)}…` : text);
}

/** An apostrophe keeps a spreadsheet from reading a name as a formula, a number or a date. */
function cell(text: string): string {
  const guard = /^(\s*[=+\-@]|[\t\r]|[\d\s.,:/eE%+-]*\d[\s%]*$)/.test(text) ? "'" : "";
  return `"${guard}${text.replaceAll('"', '""')}"`;
}
