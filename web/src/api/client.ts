// The page's requests to its server. Each failure becomes a `ServerError` with a sentence for the user.

import { signal } from "@preact/signals";
import type * as Rest from "../protocol/rest.ts";
import { currentToken } from "./token.ts";
import { serverUrl } from "./urls.ts";

export const build = document.querySelector<HTMLMetaElement>('meta[name="torchyard-build"]')?.content ?? "";

const REQUEST_TIMEOUT_MS = 120_000;
const HEADER_SAFE = /^[\x20-\x7e]+$/;

/** The server has refused something for lack of room, and the user has not yet looked into it. */
export const isOutOfRoom = signal(false);

export type ExampleSummary = Rest.ExampleSummary;
export type Example = Rest.ExampleProject;
export type MyLesson = Rest.MyLesson;
export type Me = Rest.Me;

export class ServerError extends Error {
  constructor(
    readonly subject: "token" | "stale" | "server",
    message: string,
    /** The answer's, if it was a refusal of some other kind than the token or the build. */
    readonly status = 0,
    /** All that such a refusal said. */
    readonly problem: Record<string, unknown> = {},
  ) {
    super(message);
  }
}

export const serverGone = () =>
  new ServerError(
    "server",
    "The server cannot be reached. Check that Torchyard is still running, then run again. Your code is kept.",
  );

export const stalePage = () =>
  new ServerError(
    "stale",
    "Torchyard has been updated since this page was opened. Reload it; your code is kept.",
  );

const noToken = () =>
  new ServerError(
    "token",
    "To run code here, sign in, or open the link ending in #token=… that “torchyard serve” printed, or a join link, or paste it here.",
  );

const wrongToken = () =>
  new ServerError(
    "token",
    "The server did not accept this browser's token. Sign in again, or open the link that “torchyard serve” last printed, or paste it here.",
  );

export async function health(): Promise<Rest.Health> {
  return ask("GET", "health");
}

export async function listExamples(): Promise<ExampleSummary[]> {
  return ask("GET", "examples");
}

export async function getExample(name: string): Promise<Example> {
  return ask("GET", `examples/${encodeURIComponent(name)}`);
}

/** On a full server this waits for a change in the queue, and then gives the place in a sentence. */
export async function createRun(id: string, project: string): Promise<Rest.StartedRun | Rest.QueuedRun> {
  return ask("POST", "runs", { id, build, project, queue: true });
}

/** Says that a run has nothing to do, so that a full server takes its seat before a busy one's. Never fails. */
export async function restRun(id: string): Promise<void> {
  await request(`runs/${id}/rest`, { method: "POST" }).catch(() => {});
}

/** Never fails: the server also ends a run whose socket closes, or which falls silent. */
export async function deleteRun(id: string): Promise<void> {
  await request(`runs/${id}`, { method: "DELETE", keepalive: true }).catch(() => {});
}

export function runUrl(id: string): string {
  return serverUrl(`api/v1/runs/${id}`);
}

/** Throws unless this browser may run: with its token, or on a public server without one. */
export async function checkToken(): Promise<Me> {
  return ask("GET", "me");
}

/** `path` is below api/v1/. A `signal` takes the place of the time limit, and null means none. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(authorization());
  for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
  if (typeof init.body === "string") headers.set("Content-Type", "application/json");
  const { signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS) } = init;
  const response = await fetch(serverUrl(`api/v1/${path}`), { ...init, headers, signal }).catch(() => {
    throw serverGone();
  });
  return accepted(response);
}

export function authorization(): Record<string, string> {
  const token = currentToken();
  return token && HEADER_SAFE.test(token) ? { Authorization: `Bearer ${token}` } : {};
}

/** Throws if the answer is a refusal. */
export async function accepted(response: Response): Promise<Response> {
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  if (response.status === 507) isOutOfRoom.value = true;
  if (response.status === 401) {
    if (String(problem?.type).endsWith("revoked")) throw new ServerError("token", problem.detail);
    throw currentToken() ? wrongToken() : noToken();
  }
  if (String(problem?.type).endsWith("stale-build")) throw stalePage();
  const { status } = response;
  const detail = problem?.detail ?? `The server answered with status ${status}.`;
  throw new ServerError("server", detail, status, problem ?? {});
}

export async function ask<Answer = undefined>(method: string, path: string, body?: object): Promise<Answer> {
  const response = await request(path, { method, body: body ? JSON.stringify(body) : null });
  return response.status === 204 ? (undefined as Answer) : response.json();
}
