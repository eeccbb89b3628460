// An experiment as the server has it, kept fresh. docs/federated.md describes the routes.

import { useEffect, useState } from "preact/hooks";
import { ask } from "../classroom/requests.ts";
import { messageOf } from "../util.ts";

export const MAX_ROUNDS = 1000;
const LOOK_MS = 1000;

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

interface Followed {
  /** With all its rounds, each of which is fetched once. */
  experiment: Experiment | undefined;
  fault: string;
  refresh(): void;
}

export function useExperiment(id: string): Followed {
  const [experiment, setExperiment] = useState<Experiment>();
  const [fault, setFault] = useState("");
  const [look, setLook] = useState(0);
  const refresh = () => setLook((count) => count + 1);
  useEffect(() => {
    let isCurrent = true;
    let timer: ReturnType<typeof setTimeout>;
    const fetching = document.hidden && experiment ? Promise.resolve(experiment) : catchUp(id, experiment);
    fetching
      .then((fresh) => {
        if (isCurrent) setExperiment(fresh);
        setFault("");
      })
      .catch((error) => setFault(messageOf(error)))
      .finally(() => {
        if (isCurrent) timer = setTimeout(refresh, LOOK_MS);
      });
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [id, look]);
  return { experiment, fault, refresh };
}

async function catchUp(id: string, known: Experiment | undefined): Promise<Experiment> {
  const page = await ask<Experiment>("GET", `experiments/${id}?after=${known?.rounds.length ?? 0}`);
  if (known && known.generation !== page.generation) return catchUp(id, undefined);
  const joined = { ...page, rounds: [...(known?.rounds ?? []), ...page.rounds] };
  return page.rounds.length > 0 && joined.rounds.length < page.finished ? catchUp(id, joined) : joined;
}
