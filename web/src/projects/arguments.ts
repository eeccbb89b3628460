// A script's arguments as one line, quoted as in a POSIX shell. Nothing is expanded.

export const MAX_ARGUMENTS_CHARS = 2000;

const PIECE = /(\s+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)|(.)/gs;

export function splitArguments(line: string): string[] {
  const words: string[] = [];
  let isInWord = false;
  for (const [, gap, single, double, escaped, plain, stray] of line.matchAll(PIECE)) {
    if (stray)
      throw new Error(stray === "\\" ? "Nothing follows the last \\." : `A ${stray} is never closed.`);
    const piece = single ?? double?.replace(/\\(["\\])/g, "$1") ?? escaped ?? plain;
    if (piece !== undefined) words.push((isInWord ? words.pop() : "") + piece);
    isInWord = !gap;
  }
  return words;
}

export function joinArguments(words: readonly string[]): string {
  return words
    .map((word) => (/^[^\s'"\\]+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&")}"`))
    .join(" ");
}
