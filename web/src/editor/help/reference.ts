// The names that torch and ui have, as torchyard_client/terminal/reference.py writes them down.

import { build } from "../../api/client.ts";
import { serverUrl } from "../../api/urls.ts";

export interface Entry {
  kind: "module" | "class" | "function" | "value";
  /** The parameters of each way in which it can be called. */
  signatures?: string[][];
  returns?: string;
  summary?: string;
  /** The scope with a module's names, or with those of a class's instances. */
  scope?: string;
}

export type Scope = ReadonlyMap<string, Entry>;

export interface Reference {
  scopes: ReadonlyMap<string, Scope>;
  /** The full names of things that PyTorch has and Torchyard lacks. */
  lacking: ReadonlySet<string>;
}

/** The scope that holds the modules themselves. */
export const TOP = "";
export const TENSOR = "torch.Tensor";

const RETRY_MS = 10_000;
let loading: Promise<Reference> | undefined;

export function loadReference(): Promise<Reference> {
  loading ??= fetchReference().catch((error) => {
    setTimeout(() => {
      loading = undefined;
    }, RETRY_MS);
    throw error;
  });
  return loading;
}

async function fetchReference(): Promise<Reference> {
  const response = await fetch(serverUrl(`runtime/${build}/reference.json`));
  if (!response.ok) throw new Error(`The server answered with status ${response.status}.`);
  const found: { scopes: Record<string, Record<string, Entry>>; lacking: string[] } = await response.json();
  const scopes = Object.entries(found.scopes).map(
    ([name, all]) => [name, new Map(Object.entries(all))] as const,
  );
  return { scopes: new Map(scopes), lacking: new Set(found.lacking) };
}
