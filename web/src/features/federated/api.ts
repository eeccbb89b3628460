// An experiment as the server has it, kept fresh. docs/learn/federated.md describes the routes.

import { ask } from "../../api/client.ts";
import { type Polled, usePolling } from "../../api/polling.ts";

export const MAX_ROUNDS = 1000;
const POLL_MS = 1000;

export interface Summary {
  id: string;
  name: string;
  link: string | null;
  generation: number;
  finished: number;
  over: boolean;
  expires: string;
}

export interface FinishedRound {
  number: number;
  ending: "complete" | "deadline" | "manager";
  samples: number;
  loss: number | null;
  updates: { name: string; samples: number; loss: number | null }[];
  missing: string[];
}

export interface Member {
  name: string;
  state: "waiting" | "training" | "sent" | "expired" | "left" | "removed";
}

export interface Experiment extends Summary {
  manager: string | null;
  is_yours: boolean;
  members: Member[];
  round: { number: number; seconds_left: number } | null;
  rounds: FinishedRound[];
}

export function isPresent({ state }: Member): boolean {
  return state === "waiting" || state === "training" || state === "sent";
}

/** With all its rounds, each of which is fetched once. */
export function useExperiment(id: string): Polled<Experiment> {
  return usePolling(id, (known) => catchUp(id, known), POLL_MS);
}

async function catchUp(id: string, known: Experiment | undefined): Promise<Experiment> {
  const page = await ask<Experiment>("GET", `experiments/${id}?after=${known?.rounds.length ?? 0}`);
  if (known && known.generation !== page.generation) return catchUp(id, undefined);
  const joined = { ...page, rounds: [...(known?.rounds ?? []), ...page.rounds] };
  return page.rounds.length > 0 && joined.rounds.length < page.finished ? catchUp(id, joined) : joined;
}
