// Light or dark: the user's choice, or else the system's. `<html data-theme>` always says which.

import { readStored, removeStored, writeStored } from "../lib/storage.ts";

export type Theme = "light" | "dark";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(): void {
  const follow = () => apply(readStored<Theme>("localStorage", "theme") ?? systemTheme());
  systemIsDark.addEventListener("change", follow);
  addEventListener("storage", follow);
  follow();
}

export function currentTheme(): Theme {
  return document.documentElement.dataset.theme === "dark" ? "dark" : "light";
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const theme = currentTheme() === "dark" ? "light" : "dark";
  if (theme === systemTheme()) removeStored("localStorage", "theme");
  else writeStored("localStorage", "theme", theme);
  apply(theme);
}

function systemTheme(): Theme {
  return systemIsDark.matches ? "dark" : "light";
}

function apply(theme: Theme): void {
  if (document.documentElement.dataset.theme === theme) return;
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("themechange"));
}
