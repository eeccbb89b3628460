// The lines in which two versions of a text differ, with a few around them.

import { diffComm } from "node-diff3";
import { counted } from "../lib/format.ts";
import { MAX_COMPARED_LINES } from "../projects/sync/merge.ts";

const CONTEXT = 3;
const MAX_PIECE_CHARS = 200_000;

export interface Piece {
  kind: "same" | "added" | "removed" | "skipped";
  text: string;
}

/** A line that differs begins with + or -, so colour is not all that tells. */
export function piecesOf(old: string, text: string, isWhole: boolean): Piece[] {
  const [before, after] = [linesOf(old), linesOf(text)];
  if (isWhole) return piece("same", "", after);
  const isTooLong = Math.max(before.length, after.length) > MAX_COMPARED_LINES;
  const parts = isTooLong && old !== text ? [{ buffer1: before, buffer2: after }] : diffComm(before, after);
  return parts.flatMap((part, index): Piece[] => {
    if ("buffer1" in part && part.buffer1) {
      return [...piece("removed", "- ", part.buffer1), ...piece("added", "+ ", part.buffer2)];
    }
    const lines = part.common;
    const [head, tail] = [index > 0 ? CONTEXT : 0, index < parts.length - 1 ? CONTEXT : 0];
    const skipped = lines.length - head - tail;
    if (skipped <= 1) return piece("same", "  ", lines);
    return [
      ...piece("same", "  ", lines.slice(0, head)),
      { kind: "skipped", text: counted(skipped, "unchanged line") },
      ...piece("same", "  ", lines.slice(lines.length - tail)),
    ];
  });
}

function linesOf(text: string): string[] {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
}

function piece(kind: Piece["kind"], mark: string, lines: readonly string[]): Piece[] {
  const text = lines.map((line) => `${mark}${line}\n`).join("");
  if (text.length <= MAX_PIECE_CHARS) return text ? [{ kind, text }] : [];
  return [
    { kind, text: text.slice(0, MAX_PIECE_CHARS) },
    { kind: "skipped", text: "The rest is too long to show" },
  ];
}
