// Six builds, chosen by --mode: the page, the embed, an exported recording's player, an exported notebook's reader,
// the sandbox frame's script, and the worker that runs Python.

import { readFileSync } from "node:fs";
import { defineConfig, type Plugin, type UserConfig } from "vite";
import { PYODIDE_FILES } from "./src/protocol/sandbox.ts";

const copyPyodide: Plugin = {
  name: "copy-pyodide",
  generateBundle() {
    for (const fileName of PYODIDE_FILES) {
      const source = readFileSync(new URL(`node_modules/${fileName}`, import.meta.url));
      this.emitFile({ type: "asset", fileName, source });
    }
  },
};

/** KaTeX names each font in three formats. Every browser that runs the page reads the first. */
const woff2Only: Plugin = {
  name: "woff2-only",
  enforce: "pre",
  transform: {
    filter: { id: /katex[.]min[.]css$/ },
    handler: (css) => css.replace(/,url\([^)]+\) format\("(woff|truetype)"\)/g, ""),
  },
};

/** uPlot hangs each kind of plot on its constructor, where no bundler can see that it is unused. */
const linesOnly: Plugin = {
  name: "uplot-lines-only",
  enforce: "pre",
  transform: {
    filter: { id: /uPlot[.]esm[.]js$/ },
    handler: (code) =>
      code.replace(/\(paths\.(stepped|bars|spline) *= \w+\);|uPlot\.(join|tzDate) *= \w+;/g, ""),
  },
};

/** The page's Content Security Policy admits no font as a `data:` address. */
const assetsInlineLimit = (path: string) => (path.endsWith(".woff2") ? false : undefined);

/** One classic script and one style sheet, with the fonts inside, so that a site opens from a disk. */
const exported = (name: string): UserConfig => ({
  plugins: [woff2Only],
  define: { "import.meta.url": "location.href" },
  build: {
    outDir: "dist/page/assets",
    emptyOutDir: false,
    lib: {
      entry: `src/embed/${name}.tsx`,
      formats: ["iife"],
      name,
      fileName: () => `${name}.js`,
      cssFileName: name,
    },
  },
});

const builds: Record<string, UserConfig> = {
  page: {
    base: "./", // the server may lie under a path
    plugins: [woff2Only],
    build: {
      outDir: "dist/page",
      modulePreload: { polyfill: false },
      chunkSizeWarningLimit: 800,
      assetsInlineLimit,
    },
  },
  // Apart from the page, so that neither's chunks or order of styles depend on the other.
  embed: {
    base: "./",
    plugins: [woff2Only, linesOnly],
    build: {
      assetsInlineLimit,
      outDir: "dist/page",
      emptyOutDir: false,
      chunkSizeWarningLimit: 800,
      modulePreload: { polyfill: false },
      rolldownOptions: { input: "embed.html" },
    },
  },
  player: exported("player"),
  reader: exported("reader"),
  sandbox: {
    build: {
      outDir: "dist/runtime",
      lib: { entry: "src/sandbox/frame.ts", formats: ["iife"], name: "frame", fileName: () => "sandbox.js" },
    },
  },
  worker: {
    plugins: [copyPyodide],
    build: {
      outDir: "dist/runtime",
      emptyOutDir: false,
      lib: { entry: "src/worker/main.ts", formats: ["es"], fileName: () => "worker.js" },
      // Pyodide's loader names these, but imports them only under Node.
      rolldownOptions: { external: [/^node:/, "ws"] },
    },
  },
};

export default defineConfig(({ mode }) => {
  const build = builds[mode];
  if (!build) throw new Error(`Choose a --mode: ${Object.keys(builds).join(", ")}.`);
  return build;
});
