// The one way by which HTML from a file or a run enters the page, which holds the token.
//
// It is parsed into a document that loads and runs nothing, and never turned back into text. Only the listed elements
// and attributes stay. No id, name or class of the author's does, and each address is set aside for `addresses.ts`.

import DOMPurify from "dompurify";
import { restyle } from "./styles.ts";

export const MAX_HTML_TAGS = 30_000;

const words = (text: string) => text.trim().split(/\s+/);

const ALLOWED_TAGS = words(`
  a abbr audio b bdi bdo big blockquote br caption center cite code col colgroup dd del details dfn div dl dt em
  figcaption figure font h1 h2 h3 h4 h5 h6 hr i img ins kbd li mark meter ol p pre progress q rp rt ruby s samp small
  span strike strong sub summary sup table tbody td tfoot th thead time tr tt u ul var video wbr`);

const ALLOWED_ATTR = words(`
  align alt class color colspan dir face height hidden href id lang loop max min name open reversed rowspan scope size
  span src start style title type valign value width`);

/** These go with all that is in them. Of any other element that is not allowed, the contents stay. */
const ADD_FORBID_CONTENTS = words("button select textarea object canvas dialog");

export function svgAddress(svg: string): string {
  const named = /<svg[^>]*\sxmlns=/.test(svg)
    ? svg
    : svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"');
  return `data:image/svg+xml,${encodeURIComponent(named.replace(/\p{Cs}/gu, ""))}`;
}

/** Turns what cannot stay, but has something to show, into what can. */
function substitute(content: DocumentFragment): void {
  const make = (tag: string, fields: object) =>
    Object.assign(content.ownerDocument.createElement(tag), fields);
  // As a picture, an SVG keeps its own styles, and can neither run nor fetch anything.
  for (const svg of content.querySelectorAll("svg:not(svg svg)")) {
    svg.replaceWith(make("img", { src: svgAddress(new XMLSerializer().serializeToString(svg)) }));
  }
  for (const frame of content.querySelectorAll("iframe[src^='http' i], iframe[src^='//']")) {
    const href = (frame.getAttribute("src") ?? "")
      .replace(/^\/\//, "https://")
      .replace(
        /^https?:\/\/(?:www\.)?youtube(?:-nocookie)?\.com\/embed\/([\w-]+)\??/,
        "https://www.youtube.com/watch?v=$1&",
      )
      .replace(/&$/, "");
    frame.replaceWith(make("a", { href, textContent: `Open ${href}` }));
  }
  for (const source of content.querySelectorAll(":is(audio, video):not([src]) > source[src]:first-of-type")) {
    source.parentElement?.setAttribute("src", source.getAttribute("src") ?? "");
  }
}

function disarm(element: HTMLElement): void {
  const take = (name: string) => {
    const value = element.getAttribute(name);
    element.removeAttribute(name);
    return value;
  };
  const classes = words(take("class") ?? "");
  const [id, name, src, href] = ["id", "name", "src", "href"].map(take);
  const [anchor, address] = [id ?? name, element.localName === "a" ? href : src];
  if (anchor) element.dataset.anchor = anchor;
  if (address) element.dataset.address = address;
  if (
    element.localName === "code" &&
    classes.some((name) => /^language-(i?python3?|py|pycon)$/i.test(name))
  ) {
    element.className = "nb-python";
  } else if (classes.includes("alert")) {
    const kind = ["success", "warning", "danger"].find((kind) => classes.includes(`alert-${kind}`));
    element.className = `nb-alert nb-alert-${kind ?? "info"}`;
  }
  if (element.hasAttribute("style") || element.localName === "font") restyle(element);
}

/** Throws if there is too much of it. */
export function sanitized(html: string): DocumentFragment {
  if ((html.match(/<[a-z]/gi)?.length ?? 0) > MAX_HTML_TAGS) {
    throw new Error(`It has more than ${MAX_HTML_TAGS.toLocaleString("en")} HTML tags.`);
  }
  const template = document.createElement("template");
  template.innerHTML = html;
  substitute(template.content);
  const clean = DOMPurify.sanitize(template.content, {
    ALLOWED_TAGS,
    ALLOWED_ATTR,
    ADD_FORBID_CONTENTS,
    ALLOW_DATA_ATTR: false,
    ALLOW_ARIA_ATTR: false,
    // For `attachment:`. Every address is judged afterwards, and so is every id.
    ALLOW_UNKNOWN_PROTOCOLS: true,
    SANITIZE_DOM: false,
    RETURN_DOM_FRAGMENT: true,
  }) as DocumentFragment;
  for (const element of clean.querySelectorAll<HTMLElement>("*")) disarm(element);
  return clean;
}
