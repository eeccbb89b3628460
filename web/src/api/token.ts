// Where this browser keeps its sign-in, which all its tabs share.
//
// On a person's own computer the token is in localStorage. On any other it must outlast a tab but not the browser,
// which only a session cookie does. But a cookie is sent to every server on the host. So the cookie holds random
// bytes, and localStorage holds the token masked with them: neither is of use alone.

import { signal } from "@preact/signals";
import { fromBase64, toBase64 } from "../lib/bytes.ts";
import { readStored, removeStored, writeStored } from "../lib/storage.ts";
import { percentDecoded } from "./urls.ts";

export interface SignIn {
  token: string;
  /** Unknown until the server has answered for a token that came in a link. */
  person?: { id: string; name: string | null } | undefined;
  isOwnComputer: boolean;
}

const KEY = "sign-in";
/** Where the token lay, alone, before there were accounts. */
const FORMER_KEY = "token";

/** This tab's. When another person signs in, it stays as it is until the page has been loaded again. */
export const signIn = signal(readSignIn());

export function currentToken(): string | undefined {
  return signIn.value?.token;
}

export function readSignIn(): SignIn | undefined {
  const stored = readStored<SignIn>("localStorage", KEY);
  if (!stored) {
    const token = readStored<string>("localStorage", FORMER_KEY);
    return token ? { token, isOwnComputer: true } : undefined;
  }
  if (stored.isOwnComputer) return stored;
  const mask = readMask();
  return mask && { ...stored, token: new TextDecoder().decode(masked(fromBase64(stored.token), mask)) };
}

/** Whose sign-in ended when the browser was last closed. */
export function lapsedPerson(): string | undefined {
  return readSignIn() ? undefined : readStored<SignIn>("localStorage", KEY)?.person?.id;
}

export function writeSignIn(next: SignIn | undefined): void {
  if (next && !next.isOwnComputer) {
    const bytes = new TextEncoder().encode(next.token);
    const present = readSignIn()?.token === next.token ? readMask() : undefined;
    const mask = present ?? crypto.getRandomValues(new Uint8Array(bytes.length));
    writeMask(toBase64(mask));
    writeStored("localStorage", KEY, { ...next, token: toBase64(masked(bytes, mask)) });
  } else {
    if (next) writeStored("localStorage", KEY, next);
    else removeStored("localStorage", KEY);
    writeMask("; max-age=0");
  }
  removeStored("localStorage", FORMER_KEY);
}

/** Takes `#token=…` out of the address, so that it is not bookmarked or shared. Gives the fragment. */
export function takeLinkFromAddress(): string | undefined {
  const { hash, pathname, search } = location;
  if (!new URLSearchParams(hash.slice(1)).has("token")) return undefined;
  history.replaceState(null, "", pathname + search);
  return hash;
}

/** Takes a token, or a whole link that ends in one. */
export function tokenIn(text: string): string {
  const fromLink = /[#&]token=([^&]*)/.exec(text)?.[1];
  return (fromLink === undefined ? text : percentDecoded(fromLink)).trim();
}

function masked(bytes: Uint8Array, mask: Uint8Array): Uint8Array {
  return bytes.map((byte, index) => byte ^ (mask[index] ?? 0));
}

/** Servers on one host share cookies, whatever their ports. */
function cookieStart(): string {
  return `torchyard-${location.protocol.slice(0, -1)}${location.port}=`;
}

function readMask(): Uint8Array | undefined {
  const value = new RegExp(
    `(?:^|; )${cookieStart()}((?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})`,
  );
  const encoded = value.exec(document.cookie)?.[1];
  return encoded === undefined ? undefined : fromBase64(encoded);
}

function writeMask(value: string): void {
  // biome-ignore lint/suspicious/noDocumentCookie: a page on plain http has no cookieStore
  document.cookie = `${cookieStart()}${value}; path=/; samesite=lax`;
  readMask(); // waits until the browser has it, since other tabs look as soon as localStorage changes
}
