// A table's bytes, read with whatever the user has chosen and guesses for the rest.

import type { OnProgress } from "../projects/incoming.ts";
import { messageOf } from "../util.ts";
import { markOfFile, type Profile, profilesOf } from "./columns.ts";
import type { DecimalMark } from "./numbers.ts";
import {
  decode,
  ENCODINGS,
  type Encoding,
  guessEncoding,
  guessSeparator,
  readRows,
  type Separator,
} from "./records.ts";
import { findTable } from "./table.ts";

export interface Format {
  encoding?: Encoding;
  separator?: Separator;
  /** 0 for no header. */
  headerLine?: number;
}

export interface Reading {
  /** As far as it came to be known. */
  format: Format;
  fault?: string;
  table?: { profiles: Profile[]; mark: DecimalMark | undefined; notes: string[] };
}

export function readTable(bytes: Uint8Array, chosen: Format, onProgress: OnProgress): Reading {
  const format = { ...chosen };
  try {
    format.encoding ??= guessEncoding(bytes);
    const text = decode(bytes, format.encoding);
    format.separator ??= guessSeparator(text);
    const rows = readRows(text, format.separator, (fraction) => onProgress(fraction / 2));
    const table = findTable(rows, format.headerLine);
    format.headerLine = table.headerLine;
    const profiles = profilesOf(table, (fraction) => onProgress((1 + fraction) / 2));
    const isGuess = !chosen.encoding && format.encoding === "windows-1252";
    const guess = `The file is not UTF-8, and is read as “${ENCODINGS[format.encoding]}”. If letters look wrong, choose another encoding.`;
    const notes = isGuess ? [guess, ...table.notes] : table.notes;
    return { format, table: { profiles, mark: markOfFile(profiles, format.separator), notes } };
  } catch (error) {
    return { format, fault: messageOf(error) };
  }
}
