// The page's requests about jobs. docs/reference/rest.md describes the routes.

import { EventSourceParserStream } from "eventsource-parser/stream";
import { ask, request, ServerError } from "../../api/client.ts";
import type * as Rest from "../../protocol/rest.ts";
import type { JobRequest } from "./steps.ts";

const RETRY_MS = 1000;

export type Job = Rest.JobSummary;

export async function listJobs(query = "limit=200"): Promise<Job[]> {
  return ask("GET", `jobs?${query}`);
}

export async function submitJob({ json, safetensors }: JobRequest): Promise<Job> {
  const body = new FormData();
  body.append("request", new Blob([json]), "job.json");
  body.append("safetensors", new Blob([safetensors]), "job.safetensors");
  return (await request("submit", { method: "POST", body, signal: null })).json();
}

export async function stopJob(id: string): Promise<void> {
  await request(`jobs/${id}`, { method: "DELETE" });
}

export async function deleteJob(id: string): Promise<void> {
  await request(`jobs/${id}?forget=true`, { method: "DELETE" });
}

export async function getWeights(id: string): Promise<Blob> {
  return (await request(`jobs/${id}/weights`, { signal: null })).blob();
}

/** JSON has no NaN or infinity, so the server names them. */
export function lossOf(given: number | string): number {
  return typeof given === "number" ? given : Number(given.replace(/inf(inity)?/i, "Infinity"));
}

/** Gives every loss once and in order, even across a restart of the server, until the job ends or `signal` says. */
export async function followLosses(
  id: string,
  signal: AbortSignal,
  onLosses: (start: number, losses: number[]) => void,
): Promise<void> {
  let heard = 0;
  while (!signal.aborted) {
    try {
      const { body } = await request(`jobs/${id}/events?after=${heard}`, { signal });
      // `EventSource` cannot send a token.
      const events = body
        ?.pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .getReader();
      for (let read = await events?.read(); read?.value; read = await events?.read()) {
        const { event, data } = read.value;
        if (event === "end") return;
        if (event !== "losses") continue;
        const { start, losses } = JSON.parse(data);
        onLosses(start, losses.map(lossOf));
        heard = start + losses.length;
      }
    } catch (error) {
      if (error instanceof ServerError && error.status >= 400 && error.status < 429) return;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
