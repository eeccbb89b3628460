// Makes, pins and deletes shares, and keeps this browser's list of them, with the secret that deletes each.

import { ask, checkToken, request, ServerError } from "../../api/client.ts";
import { readStored, removeStored, storedKeys, writeStored } from "../../lib/storage.ts";
import type * as Rest from "../../protocol/rest.ts";
import type { ShareSummary } from "./api.ts";

/** One key a link, so that two tabs cannot lose each other's. */
const KEY = "link.";
const PAGE = 200;

export interface MadeLink extends Pick<ShareSummary, "id" | "title" | "created"> {
  secret: string;
  hasRecording: boolean;
}

export type NewShare = Required<Rest.NewShare>;
export type ShareLimits = Rest.ShareLimits;

export async function getLimits(): Promise<ShareLimits> {
  return ask("GET", "shares/limits");
}

/** Only the server's owner may. */
export async function mayPin(): Promise<boolean> {
  return (await checkToken()).role === "owner";
}

/** Newest first. */
export function madeLinks(): MadeLink[] {
  return storedKeys("localStorage", KEY)
    .flatMap((key) => readStored<MadeLink>("localStorage", key) ?? [])
    .sort((one, other) => other.created.localeCompare(one.created));
}

/** Adds those that this person made in another browser, or before signing out. Their token deletes those. */
export async function fetchLinks(before = ""): Promise<void> {
  const page = await ask<ShareSummary[]>("GET", `shares?limit=${PAGE}${before && `&before=${before}`}`);
  for (const { id, title, created, recording } of page) {
    const { secret = "" } = readStored<MadeLink>("localStorage", KEY + id) ?? {};
    storeLink({ id, title, created, secret, hasRecording: recording !== null });
  }
  if (page.length === PAGE) await fetchLinks(page.at(-1)?.id);
}

export async function makeLink(share: NewShare): Promise<MadeLink> {
  const response = await request("shares", { method: "POST", body: JSON.stringify(share), signal: null });
  const { id, title, created, secret }: Rest.MadeShare = await response.json();
  return storeLink({ id, title, created, secret, hasRecording: share.recording !== null });
}

export async function pinLink({ id }: MadeLink, pinned: boolean): Promise<ShareSummary> {
  return ask(pinned ? "PUT" : "DELETE", `shares/${id}/pin`);
}

export async function deleteLink({ id, secret }: MadeLink): Promise<void> {
  await request(`shares/${id}`, { method: "DELETE", headers: { "Share-Secret": secret } }).catch((error) => {
    if (!(error instanceof ServerError && error.status === 404)) throw error;
  });
  removeStored("localStorage", KEY + id);
}

function storeLink(link: MadeLink): MadeLink {
  writeStored("localStorage", KEY + link.id, link);
  return link;
}
