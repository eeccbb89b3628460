// What a terminal would show of a stream: progress bars go back to a line's start, and nested ones go up a line.

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are the subject
const MOVES = /[\r\x08]|\x1b(?!\[[\d;]*m)/;
const PIECES =
  /\x1b\[([\d;?]{0,60})([A-Za-z])|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[\r\n\x08\x1b]|[^\r\n\x08\x1b]+/g;
const COLOURS = /\x1b\[[\d;]*m/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: they are the subject

export function withoutColours(text: string): string {
  return text.replace(COLOURS, "");
}

/** The text once every move of the cursor is done. Of the escape codes, only colours remain. */
export function settled(text: string): string {
  if (!MOVES.test(text)) return text;
  // A line is its characters, each with the colour codes that came just before it.
  const lines: string[][] = [[]];
  let [row, column, colours] = [0, 0, ""];
  for (const [piece, argument, command] of text.matchAll(PIECES)) {
    const line = lines[row] as string[];
    const count = Number.parseInt(argument ?? "", 10) || 0;
    if (command === "m") colours += piece;
    else if (command === "A" || command === "F") [row, column] = [Math.max(0, row - (count || 1)), 0];
    else if (command === "B") row = Math.min(lines.length - 1, row + (count || 1));
    else if (command === "D") column = Math.max(0, column - (count || 1));
    else if (command === "G") column = Math.min(line.length, Math.max(0, count - 1));
    else if (command === "K") line.length = count ? 0 : Math.min(line.length, column);
    else if (piece === "\r") column = 0;
    else if (piece === "\b") {
      // Jupyter erases, where a terminal only steps back.
      if (column === line.length) line.pop();
      column = Math.max(0, column - 1);
    } else if (piece === "\n") {
      [row, column] = [row + 1, 0];
      lines[row] ??= [];
    } else if (!piece.startsWith("\x1b")) {
      column = Math.min(column, line.length);
      for (const character of piece) {
        line[column++] = colours + character;
        colours = "";
      }
    }
  }
  return lines.map((line) => line.join("")).join("\n") + colours;
}
