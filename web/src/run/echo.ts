// How places and pieces of work are named to the user.

import type { Failure, Work } from "../protocol/sandbox.ts";

export function placeOf({ file, cell, line }: Omit<Failure, "message">): string {
  return [file, cell && `cell ${cell}`, line && `line ${line}`].filter(Boolean).join(", ");
}

/** What the console shows above an execution's output. */
export function echoOf(work: Extract<Work, { source: string }>): string {
  if (work.kind === "prompt") return `>>> ${work.source.trimEnd().replaceAll("\n", "\n... ")}\n`;
  return `▸ ${placeOf({ file: work.path, cell: work.cell, line: work.cell ? null : work.line })}\n`;
}
