import { expect, test } from "vitest";
import { readLines, writeLines } from "../../../src/features/tables/lines.ts";
import { decode, guessEncoding } from "../../../src/features/tables/records.ts";

const SAVED = {
  "UTF-8": (text: string) => Buffer.from(text),
  "UTF-8 with a BOM": (text: string) => Buffer.from(`\ufeff${text}`),
  "UTF-16": (text: string) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "UTF-16, big-endian": (text: string) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "Windows-1252": (text: string) => Buffer.from(text, "latin1"),
};

// Detectors that go by statistics get these wrong: a start like a bitmap's, one odd letter that is the last
// byte, and one that follows much English.
const TABLES = [
  "BMI,größe\n21,1\n",
  "price,place\n3,café",
  `${"the end of the film,1\n".repeat(20_000)}Köln,0\n`,
];

test.each(Object.entries(SAVED))("a table saved as %s is read as it was written", (_, save) => {
  for (const table of TABLES) {
    const bytes = save(table.replaceAll("\n", "\r\n"));
    expect(decode(bytes, guessEncoding(bytes))).toBe(table);
  }
});

test("lists of lines are read as people type them, and written in ranges", () => {
  expect(writeLines(readLines("9; 3, 7 – 8 3") ?? [])).toBe("3, 7-9");
  for (const text of ["0", "5-3", "three", "1-999999"]) expect(readLines(text), text).toBeUndefined();
});
