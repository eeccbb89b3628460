// Fetches an address from this browser, never from the server, and with no token, cookie or referrer.

import { percentDecoded, rawIfOnGitHub } from "../api/urls.ts";
import { BlobWriter } from "../lib/bytes.ts";
import { checkSizes, fileTooLarge } from "../protocol/limits.ts";
import { fromFile, type Incoming } from "./incoming.ts";
import { nameOf } from "./paths.ts";

const SILENCE_MS = 30_000;
const BY_HAND = "Download the file yourself, and drop it on this page.";

/** The site answered, but not with the file. */
export class SiteRefusal extends Error {
  constructor(
    host: string,
    readonly status: number,
  ) {
    super(`${host} answered with status ${status}. Check the address.`);
  }
}

export function parseAddress(text: string): URL {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("An address starts with https:// or http://.");
  if (url.username || url.password) throw new Error(`An address with a password is not fetched. ${BY_HAND}`);
  if (url.protocol === "http:" && location.protocol === "https:") {
    throw new Error("A page served over https cannot fetch an http:// address. Try it with https://.");
  }
  return rawIfOnGitHub(url);
}

export function fileNameIn(url: URL): string {
  return nameOf(percentDecoded(url.pathname)) || "download";
}

/** `onBytes` gets the count so far, and the whole where the site tells it. */
export async function fetchAddress(
  url: URL,
  path: string,
  keepsLarge: boolean,
  cancelled: AbortSignal,
  onBytes: (done: number, total: number | null) => void,
): Promise<Incoming> {
  const request = new AbortController();
  const giveUp = () => request.abort(new Error(`${url.host} sent nothing for ${SILENCE_MS / 1000} seconds.`));
  let silence = setTimeout(giveUp, SILENCE_MS);
  const signal = AbortSignal.any([cancelled, request.signal]);
  const failing = (reason: string) => () => {
    throw signal.aborted ? signal.reason : new Error(reason);
  };
  try {
    const response = await fetch(url, { credentials: "omit", referrerPolicy: "no-referrer", signal }).catch(
      failing(
        `${url.host} could not be read. Either it cannot be reached, or it does not let other sites' pages read its files (CORS); a browser does not say which. ${BY_HAND}`,
      ),
    );
    const total = Number(response.headers.get("Content-Length")) || null;
    checkResponse(response, url, path);
    checkSizes([{ path, size: total ?? 0 }], keepsLarge);

    const writer = new BlobWriter();
    const reader = response.body?.getReader();
    for (let done = 0; reader; ) {
      const { value } = await reader.read().catch(failing(`${url.host} broke off before the file's end.`));
      if (!value) break;
      clearTimeout(silence);
      silence = setTimeout(giveUp, SILENCE_MS);
      done += value.length;
      const fault = fileTooLarge(done, keepsLarge);
      if (fault) throw new Error(`${path} is too large. ${fault}`);
      writer.write(value);
      onBytes(done, total && done <= total ? total : null);
    }
    return fromFile(new File([writer.blob], path), path);
  } finally {
    clearTimeout(silence);
    request.abort();
  }
}

function checkResponse({ ok, status, headers }: Response, url: URL, path: string): void {
  if (status === 401 || status === 403)
    throw new Error(`${url.host} wants a login (status ${status}). ${BY_HAND}`);
  if (!ok) throw new SiteRefusal(url.host, status);
  if (headers.get("Content-Type")?.startsWith("text/html") && !/\.html?$/i.test(path)) {
    throw new Error("That address gives a web page, not a file. Look there for a “raw” or “download” link.");
  }
}
