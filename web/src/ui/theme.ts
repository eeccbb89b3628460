// Light or dark: the user's choice, or else the system's. `<html data-theme>` always says which.

import { signal } from "@preact/signals";
import { readStored, removeStored, writeStored } from "../lib/storage.ts";

type Theme = "light" | "dark";

export const theme = signal<Theme>("light");

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(): void {
  const follow = () => apply(readStored<Theme>("localStorage", "theme") ?? systemTheme());
  systemIsDark.addEventListener("change", follow);
  addEventListener("storage", follow);
  follow();
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) removeStored("localStorage", "theme");
  else writeStored("localStorage", "theme", other);
  apply(other);
}

function systemTheme(): Theme {
  return systemIsDark.matches ? "dark" : "light";
}

function apply(chosen: Theme): void {
  document.documentElement.dataset.theme = chosen;
  theme.value = chosen;
}
