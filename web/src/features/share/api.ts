// Fetches a share. Anyone who has its id may, so no token goes with these requests.

import { serverUrl } from "../../api/urls.ts";
import type * as Rest from "../../protocol/rest.ts";

export type ShareSummary = Rest.ShareSummary;
export type Share = Required<Rest.WholeShare>;

export const shareUrl = (id: string) => serverUrl(`s/${id}`);
export const previewUrl = (id: string) => serverUrl(`api/v1/shares/${id}/preview`);

export async function getShare(id: string): Promise<Share> {
  return (await get(id)).json();
}

export async function getSummary(id: string): Promise<ShareSummary> {
  return (await get(`${id}?files=false`)).json();
}

export async function getRecording(id: string): Promise<Blob> {
  return (await get(`${id}/recording`)).blob();
}

async function get(path: string): Promise<Response> {
  const response = await fetch(serverUrl(`api/v1/shares/${path}`)).catch(() => {
    throw new Error("The server cannot be reached, so the shared project could not be fetched.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  throw new Error(problem?.detail ?? `The server answered with status ${response.status}.`);
}
