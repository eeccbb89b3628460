// Chooses what to show of a MIME bundle: the richest type that has anything left once it is safe.

import { messageOf } from "../lib/errors.ts";
import { dataAddress, type Surroundings } from "./addresses.ts";
import { animationIn } from "./animation.ts";
import { fromHtml, fromMarkdown, isBlank } from "./prose.ts";

type Bundle = Readonly<Record<string, unknown>>;
type Draw = (text: string, type: string, bundle: Bundle, metadata: Bundle, around: Surroundings) => Drawn;
type Drawn = DocumentFragment | string | undefined;

/** Elements, or text for a terminal, and a word on what was passed over. */
export interface Shown {
  content: Drawn;
  note: string | undefined;
}

/** A file may hold text as a list of lines. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  return Array.isArray(value) ? value.filter((line) => typeof line === "string").join("") : "";
}

const media: Draw = (text, type, bundle, metadata) => {
  const content = new DocumentFragment();
  const src = dataAddress(type, text);
  if (!type.startsWith("image/")) {
    const player = document.createElement(type.startsWith("audio/") ? "audio" : "video");
    content.append(Object.assign(player, { controls: true, src }));
    return content;
  }
  const { width, height, alt } = { ...metadata, ...Object(metadata[type]) };
  const picture = Object.assign(new Image(), {
    src,
    alt: textOf(alt ?? bundle["text/plain"]).slice(0, 300) || "Output",
  });
  // A retina figure says here that it is half as large as its pixels.
  if (Number(width) > 0) picture.width = Number(width);
  if (Number(height) > 0) picture.height = Number(height);
  picture.onerror = () => {
    const textContent = `This ${type} picture is damaged.`;
    picture.replaceWith(Object.assign(document.createElement("p"), { className: "nb-note", textContent }));
  };
  content.append(picture);
  return content;
};

const markdown: Draw = (text, _type, _bundle, _metadata, around) => fromMarkdown(text, around);

const html: Draw = (text, _type, _bundle, _metadata, around) =>
  // Without its styles, scikit-learn's diagram is a plea to trust the notebook.
  text.includes("sk-top-container") ? undefined : (animationIn(text) ?? fromHtml(text, around));

/** In Jupyter's order. */
const TYPES: [RegExp, Draw][] = [
  [/^text\/html$/, html],
  [/^text\/markdown$/, markdown],
  [
    /^text\/latex$/,
    (text, ...rest) => markdown(/\$|\\[([]|\\begin/.test(text) ? text : `$$${text.trim()}$$`, ...rest),
  ],
  [/^image\/svg\+xml$/, media],
  [/^image\/(png|jpeg|gif|webp|bmp|avif)$/, media],
  [/^(audio|video)\/[\w.+-]+$/, media],
];

function lackOf(bundle: Bundle): string | undefined {
  const types = Object.keys(bundle).join(" ");
  // A progress bar's text says all that its widget did.
  if (types.includes("jupyter.widget") && !/\[\d+:\d\d[<,]/.test(textOf(bundle["text/plain"])))
    return "A Jupyter widget was here. Run the cell to see what it shows.";
  if (/javascript|plotly|vega|bokeh/.test(types) || /<script/i.test(textOf(bundle["text/html"]))) {
    return "This output needs JavaScript, which a notebook cannot run here.";
  }
  return undefined;
}

export function shownOf(bundle: Bundle, metadata: Bundle, around: Surroundings): Shown {
  let note = lackOf(bundle);
  for (const [pattern, draw] of TYPES) {
    const type = Object.keys(bundle).find((type) => pattern.test(type));
    const text = type && textOf(bundle[type]);
    if (!text) continue;
    try {
      const content = draw(text, type, bundle, metadata, around);
      if (typeof content === "object" && !isBlank(content)) return { content, note: undefined };
    } catch (error) {
      note = `This output's ${type} cannot be shown. ${messageOf(error)}`;
    }
  }
  if ("application/json" in bundle)
    return { content: JSON.stringify(bundle["application/json"], null, 2), note };
  const plain = textOf(bundle["text/plain"]);
  const others = Object.keys(bundle).filter((type) => !type.startsWith("text/"));
  if (!plain && others.length)
    note ??= `An output of the type ${others[0]?.slice(0, 100)} cannot be shown here.`;
  // Such a name stands for HTML that showed nothing.
  return {
    content:
      /^<IPython\.[\w.]+ (object|at \w+)>$/.test(plain) && (note || "text/html" in bundle)
        ? undefined
        : plain,
    note,
  };
}
