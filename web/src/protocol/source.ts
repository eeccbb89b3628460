// A cell's text as a notebook's file has it: one string, or a list of lines with their endings.

export function sourceOf({ source }: { source?: unknown }): string {
  return [source ?? ""].flat().join("");
}

export function linesOf(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}
