// What the console holds: the end of the output, in blocks, so that new text changes only the last one.

import type { OutputPiece } from "../protocol/sandbox.ts";

const MAX_LINES = 5000;
const MAX_CHARS = 400_000;
const MAX_BLOCKS = 1000;
const BLOCK_CHARS = 2000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes begin with one
const TERMINAL_ESCAPE = /\x1b\[[0-9;?]{0,40}[A-Za-z]/g;

export interface ConsolePiece {
  /** "notice" is the page's own voice, and "echo" names the cell or repeats the line that runs next. */
  stream: OutputPiece["stream"] | "notice" | "echo";
  text: string;
}

export interface Block extends ConsolePiece {
  id: number;
  lines: number;
}

export interface ConsoleLog {
  blocks: readonly Block[];
  /** Earlier output has been dropped. */
  shortened: boolean;
}

export const emptyLog: ConsoleLog = { blocks: [], shortened: false };

/** Adds pieces to the log. After `skipped` output, what came before the gap would only mislead. */
export function appendOutput(log: ConsoleLog, pieces: readonly ConsolePiece[], skipped: boolean): ConsoleLog {
  const blocks = skipped ? [] : [...log.blocks];
  for (const { stream, text } of pieces) {
    if (stream === "stdout" || stream === "stderr") dropReturnedLine(blocks, stream);
    const last = blocks.at(-1);
    const continues =
      last?.stream === stream &&
      stream !== "echo" &&
      (last.text.length < BLOCK_CHARS || !last.text.endsWith("\n"));
    if (continues) blocks.pop();
    let id = last ? last.id + (continues ? 0 : 1) : 0;
    const joined = (continues ? last.text : "") + text.replace(TERMINAL_ESCAPE, "");
    for (const part of splitBlocks(applyReturns(joined))) {
      blocks.push({ id: id++, stream, text: part, lines: part.split("\n").length - 1 });
    }
  }
  const kept = newestBlocks(blocks);
  return { blocks: kept, shortened: log.shortened || skipped || kept.length < blocks.length };
}

/** Both streams write on one line, so after a carriage return either replaces what the other wrote. */
function dropReturnedLine(blocks: Block[], stream: ConsolePiece["stream"]): void {
  const last = blocks.at(-1);
  if (!last || last.stream === stream || !last.text.endsWith("\r")) return;
  blocks.pop();
  const text = last.text.slice(0, last.text.lastIndexOf("\n") + 1);
  if (text) blocks.push({ ...last, text });
}

/** A carriage return starts its line again, as progress bars expect. One at the end waits for what follows. */
function applyReturns(text: string): string {
  if (!text.includes("\r")) return text;
  const lines = text.replaceAll("\r\n", "\n").split("\n");
  return lines.map((line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1)).join("\n");
}

function* splitBlocks(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const lineEnd = text.indexOf("\n", start + BLOCK_CHARS) + 1 || text.length;
    const end = Math.min(lineEnd, start + 10 * BLOCK_CHARS);
    yield text.slice(start, end);
    start = end;
  }
}

function newestBlocks(blocks: readonly Block[]): Block[] {
  let lines = 0;
  let chars = 0;
  const recent = blocks.slice(-MAX_BLOCKS);
  const firstTooOld = recent.findLastIndex((block) => {
    lines += block.lines;
    chars += block.text.length;
    return lines > MAX_LINES || chars > MAX_CHARS;
  });
  return recent.slice(firstTooOld + 1);
}
