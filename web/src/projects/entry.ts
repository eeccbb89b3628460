// Guesses which of some opened files is the one to run. A guess will do, since the page shows it and lets it be changed.

import type { ProjectFile } from "../protocol/sandbox.ts";
import { isNotebook, isScript, nameOf } from "./paths.ts";

const IMPORTS = /^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+([\w., \t]+)/gm;
const MAIN_GUARD = /^if __name__ ?== ?["']__main__["']/m;
const TOOLING = /^(?:__init__|setup|conftest|test_.*)\.py$/;

export function checkHasScript(paths: readonly string[]): void {
  if (!paths.some(isScript))
    throw new Error("None of these files is a Python script. Choose at least one .py or .ipynb file.");
}

/** Python files beside a notebook are its helpers, and so is one that another imports. */
export function guessEntry(files: readonly ProjectFile[]): string {
  const scripts = files.filter(({ path }) => isScript(path));
  if (scripts.some(({ path }) => path === "main.py")) return "main.py";
  const sources = scripts.map(({ path, content }) => {
    const source = typeof content === "string" && !isNotebook(path) ? content : "";
    return { path, module: nameOf(path).replace(/\.py$/, ""), source, imports: importsOf(source) };
  });
  const modules = new Set(sources.map(({ module }) => module));
  const imported = new Set(sources.flatMap(({ module, imports }) => imports.filter((it) => it !== module)));
  const ranked = sources.map(({ path, module, source, imports }) => {
    const isNamed = /^(?:main|train)/.test(module) && !isNotebook(path);
    // A sweep or a test may import train.py, which is still the one to run.
    const isHelper = TOOLING.test(nameOf(path)) || (imported.has(module) && !/^(?:main|train)$/.test(module));
    const faults = [
      isHelper,
      path.split("/").length,
      !isNamed,
      !isNotebook(path),
      !imports.some((it) => modules.has(it)),
      !MAIN_GUARD.test(source),
    ];
    return { path, faults: faults.map(Number) };
  });
  ranked.sort(
    (a, b) =>
      a.faults.map((fault, at) => fault - (b.faults[at] ?? 0)).find(Boolean) ?? a.path.localeCompare(b.path),
  );
  return ranked[0]?.path ?? "";
}

/** Every name in an import statement that could be a module's. */
function importsOf(source: string): string[] {
  return [...source.matchAll(IMPORTS)].flatMap(
    ([, from, names]) => `${from ?? ""} ${names}`.match(/\w+/g) ?? [],
  );
}
