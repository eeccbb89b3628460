// Small values in web storage, each with a format version. A browser may forbid storage or have it full;
// a value is then simply not stored.

const PREFIX = "torchyard.";
const VERSION = 1;

type Area = "localStorage" | "sessionStorage";

export function writeStored(area: Area, key: string, value: unknown): void {
  attempt(() => window[area].setItem(PREFIX + key, JSON.stringify({ version: VERSION, value })));
}

export function readStored<T>(area: Area, key: string): T | undefined {
  const stored = attempt(() => JSON.parse(window[area].getItem(PREFIX + key) ?? "null"));
  return stored?.version === VERSION ? stored.value : undefined;
}

export function removeStored(area: Area, key: string): void {
  attempt(() => window[area].removeItem(PREFIX + key));
}

export function storedKeys(area: Area, start: string): string[] {
  const keys = attempt(() => Object.keys(window[area])) ?? [];
  return keys.filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length));
}

function attempt<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
