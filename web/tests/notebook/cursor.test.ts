import { expect, test } from "vitest";
import { settled } from "../../src/notebook/cursor.ts";

test.each([
  ["10%\r100%\n", "100%\n"],
  ["longer\rab", "abnger"],
  ["longer\rab\x1b[K", "ab"],
  ["longer\x1b[2K\rab", "ab"],
  ["a\r\nb", "a\nb"],
  ["abc\b\bd", "ad"],
  ["\x1b[?25l\x1b[31mred\x1b[0m\x1b[?25h", "\x1b[31mred\x1b[0m"],
  // As tqdm draws a bar inside another.
  ["\router 0\n\rinner 0\x1b[A\n\rinner 1\x1b[A\router 1", "outer 1\ninner 1"],
  ["\x1b[99A\x1b[999999999Gx", "x"],
])("settles %j", (text, shown) => {
  expect(settled(text)).toBe(shown);
});
