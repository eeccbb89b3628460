// Starts Pyodide with torch imported, from the files that the page handed in: out of a snapshot if there is one.

import { loadPyodide, type PyodideAPI, type PyodideConfig } from "pyodide";
import type { Boot } from "../protocol/sandbox.ts";
import { layOut } from "./archive.ts";

const CLIENT_FOLDER = "/lib/torchyard";
const STARTUP = "torchyard_client.browser.startup";

interface Emscripten {
  HEAP8: Int8Array;
  _sbrk(increment: number): number;
}

export async function bootPython(boot: Boot): Promise<PyodideAPI> {
  const pyodide = await load(boot, boot.snapshot ? { _loadSnapshot: boot.snapshot.arrayBuffer() } : {});
  if (!boot.snapshot) preload(pyodide);
  pyodide.pyimport(STARTUP).wake();
  return pyodide;
}

export async function makeSnapshot(boot: Boot): Promise<ArrayBuffer> {
  const pyodide = await load(boot, { _makeSnapshot: true });
  preload(pyodide);
  // Memory grows in large steps, and what lies beyond the heap's end need not be kept.
  const snapshot = pyodide.makeMemorySnapshot();
  const { HEAP8, _sbrk } = (pyodide as unknown as { _module: Emscripten })._module;
  return snapshot.slice(0, snapshot.length - (HEAP8.length - _sbrk(0))).buffer;
}

function preload(pyodide: PyodideAPI): void {
  pyodide.runPython(`
import sys
sys.path[0] = "${CLIENT_FOLDER}"
from ${STARTUP} import preload
preload("${CLIENT_FOLDER}/layer")
`);
}

async function load({ url, files, snapshot }: Boot, options: PyodideConfig): Promise<PyodideAPI> {
  const source = new Blob([files["pyodide/pyodide.asm.mjs"]], { type: "text/javascript" });
  const [module, library, client, lockFileContents, glue] = await Promise.all([
    WebAssembly.compileStreaming(
      new Response(files["pyodide/pyodide.asm.wasm"], { headers: { "Content-Type": "application/wasm" } }),
    ),
    files["pyodide/python_stdlib.zip"].arrayBuffer(),
    files["python.zip"].arrayBuffer(),
    files["pyodide/pyodide-lock.json"].text(),
    import(/* @vite-ignore */ URL.createObjectURL(source)),
  ]);

  // Pyodide can only fetch its WebAssembly and its standard library, so answer it with what is here.
  const { fetch } = self;
  const { instantiateStreaming } = WebAssembly;
  self.fetch = async () => ({ ok: true, arrayBuffer: async () => library }) as Response;
  WebAssembly.instantiateStreaming = async (_, imports) => ({
    module,
    instance: await WebAssembly.instantiate(module, imports),
  });
  const pyodide = await loadPyodide({
    indexURL: `${url}pyodide/`,
    packageBaseUrl: `${url}pyodide/`,
    lockFileContents,
    createPyodideModule: async (settings) => {
      const emscripten = await glue.default(settings);
      // Pyodide copies a snapshot in without making room. The copy also undoes this allocation.
      if (snapshot) emscripten._malloc(snapshot.size);
      return emscripten;
    },
    stdin: () => null,
    env: { PYTHONDONTWRITEBYTECODE: "1" },
    ...options,
  });
  self.fetch = fetch;
  WebAssembly.instantiateStreaming = instantiateStreaming;

  layOut(pyodide.FS, client, CLIENT_FOLDER);
  return pyodide;
}
