import Anser from "anser";
import type { ComponentChildren, CSSProperties } from "preact";
import { useMemo } from "preact/hooks";
import { saveFile } from "../lib/download.ts";
import { settled, withoutColours } from "./cursor.ts";

const MAX_READ_CHARS = 2_000_000;
const MAX_SHOWN_CHARS = 200_000;
const MAX_COLOURED_PIECES = 10_000;

/** A line of a cell, known by its execution count, or of a project's file. */
export type Place = { count: number; line: number } | { path: string; line: number };

const PLACES = /(?<=^\s*)(?:Cell In ?\[(\d+)\], line (\d+)|File ([^\s/<~][^:\n]{0,200}):(\d+))/gm;
const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

/** The eight named colours follow the theme. */
function colourOf(name: string | null, exact: string | null): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${exact})`;
  const index = Number(/\d+$/.exec(name)?.[0]);
  if (Number.isNaN(index)) return `var(--ansi-${name.split("-").at(-1)})`;
  if (index < 16) return `var(--ansi-${NAMES[index % 8]})`;
  if (index >= 232) return `rgb(${Array(3).fill(8 + 10 * (index - 232))})`;
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return `rgb(${levels.map((level) => level && 55 + 40 * level)})`;
}

function styleOf({ fg, bg, fg_truecolor, bg_truecolor, decorations }: Anser.AnserJsonEntry): CSSProperties {
  const [color, background] = [colourOf(fg, fg_truecolor), colourOf(bg, bg_truecolor)];
  return {
    // A colour was chosen for one background, and must be readable on both of ours.
    color: color?.startsWith("rgb")
      ? `light-dark(oklch(from ${color} min(l, 0.52) c h), oklch(from ${color} max(l, 0.75) c h))`
      : color,
    background: background && `color-mix(in srgb, ${background} 22%, transparent)`,
    fontWeight: decorations.includes("bold") ? 600 : undefined,
    fontStyle: decorations.includes("italic") ? "italic" : undefined,
    textDecoration: decorations.includes("underline") ? "underline" : undefined,
  };
}

function coloured(text: string): ComponentChildren {
  if (!text.includes("\x1b")) return text;
  const pieces = Anser.ansiToJson(text, { use_classes: true, remove_empty: true });
  if (pieces.length > MAX_COLOURED_PIECES) return withoutColours(text);
  return pieces.map((piece) => <span style={styleOf(piece)}>{piece.content}</span>);
}

/** A line that names a frame gives up its colours for a link. */
function linked(text: string, onPlace: (place: Place) => void): ComponentChildren {
  const parts: ComponentChildren[] = [];
  let waiting = "";
  for (const line of text.split(/(?<=\n)/)) {
    const plain = withoutColours(line);
    const [match] = plain.slice(0, 300).matchAll(PLACES);
    if (!match) {
      waiting += line;
      continue;
    }
    const [words, count, cellLine, path = "", fileLine] = match;
    const place = count ? { count: Number(count), line: Number(cellLine) } : { path, line: Number(fileLine) };
    parts.push(
      coloured(waiting + plain.slice(0, match.index)),
      <button type="button" class="nb-place" onClick={() => onPlace(place)}>
        {words}
      </button>,
    );
    waiting = plain.slice(match.index + words.length);
  }
  return [...parts, coloured(waiting)];
}

interface Props {
  text: string;
  kind?: "stderr" | "error" | undefined;
  onPlace?: ((place: Place) => void) | undefined;
}

/** Text as a terminal shows it. Of very much, only the end. */
export function Terminal({ text, kind, onPlace }: Props) {
  const [shown, isCut] = useMemo(() => {
    const whole = settled(text.slice(-MAX_READ_CHARS));
    const isCut = text.length > MAX_READ_CHARS || whole.length > MAX_SHOWN_CHARS;
    const end = isCut ? whole.slice(-MAX_SHOWN_CHARS).replace(/^.{0,1000}\n/, "") : whole;
    return [onPlace ? linked(end, onPlace) : coloured(end), isCut];
  }, [text, onPlace]);
  return (
    <>
      <pre class={kind ? `nb-text nb-${kind}` : "nb-text"}>{shown}</pre>
      {isCut && (
        <p class="nb-note">
          Only the end of this output is shown.{" "}
          <button type="button" class="nb-place" onClick={() => saveFile("output.txt", new Blob([text]))}>
            Download all of it
          </button>
        </p>
      )}
    </>
  );
}
