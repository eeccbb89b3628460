// Which notebook an address on GitHub, Colab or nbviewer stands for.

import { percentDecoded } from "../../api/urls.ts";

export interface NotebookAddress {
  /** "OWNER/REPO", or for a gist "OWNER/ID". */
  repository: string;
  /** The ref's parts and then the path's, decoded. Both may have slashes, so only GitHub can tell them apart. */
  parts: string[];
  isGist: boolean;
}

const COLAB = /^colab\.(research\.|sandbox\.)?google\.com$/;
const NBVIEWER = /^nbviewer\.(jupyter\.)?org$/;
const REPOSITORY = /^[\w-]+\/[\w.-]+$/;
const FORM = "https://github.com/OWNER/REPO/blob/BRANCH/NAME.ipynb";

/** What `/?open=ADDRESS` or Colab's `/github/OWNER/REPO/blob/…` asks this page for. */
export function addressInPage(path: string, query: string): string | undefined {
  if (/^(github|gist)\//.test(path)) return `https://colab.research.google.com/${path}`;
  const given = /[?&]open=([^&]+)/.exec(query)?.[1];
  // People paste an address there as it is, and then its escapes and plus signs are its own.
  return given?.includes("/") ? given.replace(/^(https?)%3A/i, "$1:") : given && percentDecoded(given);
}

/** Whether it is for `parseAddress` to open or to explain, rather than an ordinary file's. */
export function isNotebookAddress(text: string): boolean {
  const url = urlOf(text);
  return url !== undefined && (COLAB.test(url.host) || addressIn(url) !== undefined);
}

export function parseAddress(text: string): NotebookAddress {
  const url = urlOf(text);
  const address = url && addressIn(url);
  if (address) return address;
  if (
    url &&
    (url.host === "drive.google.com" || (COLAB.test(url.host) && url.pathname.startsWith("/drive")))
  ) {
    throw new Error(
      "That notebook is in Google Drive, which Torchyard cannot read. In Colab choose File, Download, Download .ipynb, and drop the file on this page.",
    );
  }
  throw new Error(`That is not the address of a notebook on GitHub. One looks like ${FORM}.`);
}

export function escaped(parts: readonly string[]): string {
  return parts.map(encodeURIComponent).join("/");
}

/** Where a person would look at it. */
export function pageOf({ repository, parts, isGist }: NotebookAddress): string {
  return isGist
    ? `https://gist.github.com/${repository}`
    : `https://github.com/${repository}/blob/${escaped(parts)}`;
}

/** The same for every spelling of an address, so that a link leads back to the copy made from it. It is 128-bit
 * FNV-1a, since a page on plain http has no SHA-256. */
export function projectIdOf({ repository, parts }: NotebookAddress): string {
  let hash = 0x6c62272e07bb014262b821756295c58dn;
  for (const byte of new TextEncoder().encode([repository.toLowerCase(), ...parts].join("/")))
    hash = BigInt.asUintN(128, (hash ^ BigInt(byte)) * 0x1000000000000000000013bn);
  return hash.toString(16).padStart(32, "0");
}

function urlOf(text: string): URL | undefined {
  const whole = text.trim().replace(/^(https?:\/*)?(www\.)?/i, "https://");
  return URL.canParse(whole) ? new URL(whole) : undefined;
}

function addressIn({ host, pathname }: URL): NotebookAddress | undefined {
  const parts = pathname.split("/").map(percentDecoded).join("/").split("/").filter(Boolean);
  if (parts.some((part) => part === "." || part === "..")) return undefined;
  const viewed = COLAB.test(host) || NBVIEWER.test(host) ? parts.shift() : undefined;
  const repository = parts.splice(0, 2).join("/");
  if (!REPOSITORY.test(repository)) return undefined;
  const isNotebook = parts.at(-1)?.endsWith(".ipynb");

  if (viewed === "gist" || /^gist\.github(usercontent)?\.com$/.test(host)) {
    if (parts[0] === "raw") parts.shift();
    const namesNoFile = parts.length === 0 && host !== "gist.githubusercontent.com";
    return isNotebook || namesNoFile ? { repository, parts, isGist: true } : undefined;
  }
  const isPage =
    (viewed === "github" || host === "github.com") && /^(blob|raw|tree)$/.test(parts.shift() ?? "");
  if (!isPage && host !== "raw.githubusercontent.com") return undefined;
  if (parts[0] === "refs" && /^(heads|tags)$/.test(parts[1] ?? "")) parts.splice(0, 2);
  return isNotebook && parts.length > 1 ? { repository, parts, isGist: false } : undefined;
}
