// An experiment as the server has it, kept fresh. docs/reference/experiments.md describes the routes.

import { ask } from "../../api/client.ts";
import { type Polled, usePolling } from "../../api/polling.ts";
import type * as Rest from "../../protocol/rest.ts";

export const MAX_ROUNDS = 1000;
const POLL_MS = 1000;

export type Summary = Rest.ExperimentSummary;
export type Experiment = Rest.ExperimentState;
export type FinishedRound = Rest.FinishedRound;
export type Member = Rest.MemberState;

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
