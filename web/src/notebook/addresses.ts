// Where a notebook's links lead, and where its pictures and sounds come from.
//
// Nothing here makes the page ask its own server for an address that an author chose. A project's file is looked up
// by its path, and another site is reached only over https, with no referrer and no cookie.

import { percentDecoded, rawIfOnGitHub } from "../api/urls.ts";
import { toBase64 } from "../lib/bytes.ts";
import { held } from "../projects/large.ts";
import { folderOf } from "../projects/paths.ts";
import { isHarmless, pictureHosts } from "../projects/pictureHosts.ts";
import { bytesOf, sizeOf } from "../projects/project.ts";
import { MAX_FILE_BYTES } from "../protocol/limits.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import { svgAddress } from "./sanitize.ts";

/** Gives the project's file for a path as the notebook has it, which is relative to the notebook. */
export type Resolve = (path: string) => ProjectFile | undefined;

export interface Surroundings {
  resolve?: Resolve | undefined;
  /** Follows a link to one of the project's files. Without it, such a link is plain text. */
  onOpen?: ((path: string) => void) | undefined;
  /** Follows a link to a heading that is not in the page now. */
  onAnchor?: ((anchor: string) => void) | undefined;
  /** A Markdown cell's, as in the file. */
  attachments?: unknown;
  /** A run chose its addresses, so allowing a host does not cover them. */
  isOutput?: boolean | undefined;
}

const HAS_SCHEME = /^([a-z][a-z\d+.-]*:|\/\/)/i;

/** The `Resolve` for the notebook or Markdown file at `from`. `files` is asked at each use. */
export function resolver(files: () => readonly ProjectFile[], from: string): Resolve {
  return (path) => {
    const parts = path.startsWith("/") ? [] : folderOf(from).split("/").filter(Boolean);
    for (const part of path.split("/")) {
      if (part === "..") parts.pop();
      else if (part && part !== ".") parts.push(part);
    }
    return files().find((file) => file.path === parts.join("/"));
  };
}

function fileFor(address: string, { resolve }: Surroundings): ProjectFile | undefined {
  return HAS_SCHEME.test(address) ? undefined : resolve?.(percentDecoded(address.replace(/[?#].*/s, "")));
}

/** GitHub's anchors are in lower case and without punctuation, and authors write both kinds. */
export function isSameAnchor(one: string, other: string): boolean {
  const plain = (anchor: string) => anchor.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  return one === other || (plain(one) !== "" && plain(one) === plain(other));
}

function connectLink(link: HTMLAnchorElement, address: string, around: Surroundings): void {
  if (/^(https?:\/\/|mailto:|\/\/)/i.test(address)) {
    Object.assign(link, { href: address, target: "_blank", rel: "noopener noreferrer" });
    return;
  }
  const file = fileFor(address, around);
  const follow = address.startsWith("#")
    ? () => {
        const anchor = percentDecoded(address.slice(1));
        const all = [
          ...(link.closest(".nb-view") ?? document).querySelectorAll<HTMLElement>("[data-anchor]"),
        ];
        const target =
          all.find(({ dataset }) => dataset.anchor === anchor) ??
          all.find(({ dataset }) => isSameAnchor(dataset.anchor ?? "", anchor));
        if (target) target.scrollIntoView();
        else around.onAnchor?.(anchor);
      }
    : file && around.onOpen && (() => around.onOpen?.(file.path));
  if (!follow) return;
  // The page's own address is never the author's to set: after its `#` come tokens and projects.
  link.href = "#";
  link.onclick = (event) => {
    event.preventDefault();
    follow();
  };
}

/** A `data:` address for one entry of a MIME bundle. */
export function dataAddress(type: string, value: string): string {
  if (type === "image/svg+xml" && value.includes("<")) return svgAddress(value);
  return `data:${type};base64,${value.replace(/\s/g, "")}`;
}

function attached(name: string, attachments: unknown): string | undefined {
  const bundle = Object(attachments)[name] ?? Object(attachments)[percentDecoded(name)];
  const [type, value] = Object.entries(Object(bundle)).find(([type]) => /^image\/[\w+.-]+$/.test(type)) ?? [];
  return type && dataAddress(type, [value].flat().join(""));
}

const addresses = new WeakMap<ProjectFile, Promise<string>>();

/** Not a `blob:` address, which has the page's origin if it is opened in a tab. */
function addressOf(file: ProjectFile): Promise<string> {
  const type = /\.svg$/i.test(file.path) ? "image/svg+xml" : "application/octet-stream";
  const address =
    addresses.get(file) ??
    held(file.content).then((content) => dataAddress(type, toBase64(bytesOf(content))));
  addresses.set(file, address);
  address.catch(() => addresses.delete(file));
  return address;
}

/** The https address of something on another site, or nothing if the page should not ask for it. */
export function remoteAddress(address: string, ownHost: string): URL | undefined {
  const url = URL.parse(address.replace(/^(http:)?\/\//i, "https://"));
  if (url?.protocol !== "https:" || url.username || url.password) return undefined;
  const host = url.hostname.replace(/\.$/, "");
  if (host === ownHost || !/\.[a-z][a-z\d-]*$/.test(host) || /\.(localhost|local|internal)$/.test(host))
    return undefined;
  return rawIfOnGitHub(url);
}

type Media = HTMLImageElement | HTMLMediaElement;

function standIn(media: Media, tag: "span" | "a" | "button", words: string): HTMLElement {
  const label = media.getAttribute("alt")?.trim();
  const textContent = label
    ? `${label.slice(0, 200)} (${words})`
    : words.replace(/^./, (first) => first.toUpperCase());
  const element = Object.assign(document.createElement(tag), { className: "nb-absent", textContent });
  media.replaceWith(element);
  return element;
}

function connectRemote(media: Media, url: URL, { isOutput }: Surroundings) {
  const what = { img: "picture", audio: "sound" }[media.localName] ?? "video";
  const link = () => {
    const words = `${what} at ${url.host}`;
    if (media.closest("a")) standIn(media, "span", words);
    else connectLink(standIn(media, "a", words) as HTMLAnchorElement, url.href, {});
  };
  if (media.localName !== "img") return link();
  // What comes unasked comes by CORS, and so without cookies. Most other sites would refuse that.
  const crossOrigin = isHarmless(url) ? "anonymous" : null;
  const load = () => {
    media.onerror = link;
    Object.assign(media, { referrerPolicy: "no-referrer", crossOrigin, loading: "lazy", src: url.href });
  };
  if (isHarmless(url) || (!isOutput && pictureHosts.allowed.peek().includes(url.host))) return load();
  const button = standIn(media, "button", `show ${isOutput ? "the picture" : "pictures"} from ${url.host}`);
  button.title = url.href.slice(0, 500);
  button.onclick = (event) => {
    event.preventDefault();
    if (isOutput) {
      load();
      button.replaceWith(media);
    } else pictureHosts.allow(url.host);
  };
}

function connectMedia(media: Media, address: string, around: Surroundings) {
  const lack = (why: string) => void standIn(media, "span", why);
  if (media.localName !== "img") Object.assign(media, { controls: true, preload: "metadata" });
  else if (!media.hasAttribute("alt")) media.setAttribute("alt", "");
  const show = (src: string) => {
    media.onerror = () => lack("the browser cannot show this");
    media.src = src;
  };
  const short = address.slice(0, 100);
  if (/^data:(image|audio|video)\//i.test(address)) return show(address);
  if (address.startsWith("attachment:")) {
    const src = attached(address.slice("attachment:".length), around.attachments);
    return src ? show(src) : lack(`this cell has no ${short}`);
  }
  if (HAS_SCHEME.test(address)) {
    const url = remoteAddress(address, location.hostname);
    return url ? connectRemote(media, url, around) : lack(`not fetched: ${short}`);
  }
  const file = fileFor(address, around);
  if (!file) return lack(`the project has no ${short}`);
  if (sizeOf(file) > MAX_FILE_BYTES) return lack(`too large to show: ${short}`);
  addressOf(file).then(show, () => lack(`could not load ${short}`));
}

/** Gives sanitised HTML its links and pictures. */
export function connect(content: DocumentFragment, around: Surroundings): void {
  for (const element of content.querySelectorAll<HTMLElement>("[data-address], img, audio, video")) {
    const address = element.dataset.address?.trim();
    delete element.dataset.address;
    if (element.matches("img, audio, video")) {
      if (address) connectMedia(element as Media, address, around);
      else element.remove();
    } else if (address && element.localName === "a")
      connectLink(element as HTMLAnchorElement, address, around);
  }
}
