import { signal } from "@preact/signals";
import { readStored, writeStored } from "../lib/storage.ts";
import { percentDecoded } from "./urls.ts";

let token = readStored<string>("localStorage", "token");

interface SignIn {
  person?: { id: string; name: string | null };
  isOwnComputer: boolean;
}

export const signIn = signal(readStored<SignIn>("localStorage", "sign-in"));

export function notePerson(person: SignIn["person"]): void {
  signIn.value = { ...(person && { person }), isOwnComputer: true };
  writeStored("localStorage", "sign-in", signIn.value);
}

export function currentToken(): string | undefined {
  return token;
}

/** Takes `#token=…` out of the address, so that it is not bookmarked or shared. Says whether there was one. */
export function takeTokenFromAddress(): boolean {
  if (!new URLSearchParams(location.hash.slice(1)).has("token")) return false;
  setToken(location.hash);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

/** Takes a token, or a whole link that ends in one. */
export function setToken(text: string): void {
  const fromLink = /[#&]token=([^&]*)/.exec(text)?.[1];
  token = (fromLink === undefined ? text : percentDecoded(fromLink)).trim();
  notePerson(undefined);
  writeStored("localStorage", "token", token);
}

/** A restarted server prints a new link. Opening it in one tab lets the others back in. They follow a sign-out too. */
export function followOtherTabs(onChange: () => void): void {
  addEventListener("storage", () => {
    signIn.value = readStored<SignIn>("localStorage", "sign-in");
    const newest = readStored<string>("localStorage", "token");
    if (newest === undefined || newest === token) return;
    token = newest;
    onChange();
  });
}
