// How a text file was saved. The editor works on plain lines, and gives the file back in the form it came in.

const BOM = "\ufeff";

export interface Form {
  opening: string;
  lineEnd: string;
}

/** Where line ends are mixed, the most common one stands for all. */
export function formOf(content: string): Form {
  const count = (pattern: RegExp) => content.match(pattern)?.length ?? 0;
  const counts = { "\n": count(/(?<!\r)\n/g), "\r\n": count(/\r\n/g), "\r": count(/\r(?!\n)/g) };
  const [lineEnd] = Object.entries(counts).reduce((most, other) => (other[1] > most[1] ? other : most));
  return { opening: content.startsWith(BOM) ? BOM : "", lineEnd };
}

export function withoutForm(content: string): string {
  return content.slice(content.startsWith(BOM) ? 1 : 0).replace(/\r\n?/g, "\n");
}

export function inForm(text: string, { opening, lineEnd }: Form): string {
  return opening + (lineEnd === "\n" ? text : text.replaceAll("\n", lineEnd));
}

/** What the first indented block is indented by. */
export function indentOf(text: string): string {
  return /^\w.*:[ \t]*\n+(\t| {2,8})\S/m.exec(text)?.[1] ?? (/^\t/m.test(text) ? "\t" : "    ");
}
