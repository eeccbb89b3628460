// Starts Pyodide with torch imported, from the files that the page handed in: out of a snapshot if there is one.
//
// A snapshot is Pyodide's own, less the parts of memory that hold nothing: the stack, which lies between the static
// data and the heap, and all beyond the heap's end.

import { loadPyodide, type PyodideAPI, type PyodideConfig } from "pyodide";
import type { Boot } from "../protocol/sandbox.ts";
import { layOut, openArchive } from "./archive.ts";

/** Pyodide looks nowhere else, so the folder takes the place and the name of its zip. */
const LIBRARY_FOLDER = "/lib/python314.zip";
const CLIENT_FOLDER = "/lib/torchyard";
const STARTUP = "torchyard_client.browser.startup";

interface Emscripten {
  FS: PyodideAPI["FS"];
  HEAPU8: Uint8Array;
  _sbrk(increment: number): number;
  _emscripten_resize_heap(size: number): boolean;
  _emscripten_stack_get_end(): number;
  _emscripten_stack_get_base(): number;
}

export async function bootPython(boot: Boot): Promise<PyodideAPI> {
  const pyodide = await load(boot, {});
  if (!boot.snapshot) preload(pyodide, false);
  pyodide.pyimport(STARTUP).wake();
  return pyodide;
}

export async function makeSnapshot(boot: Boot): Promise<ArrayBuffer> {
  const pyodide = await load(boot, { _makeSnapshot: true });
  preload(pyodide, true);
  const snapshot = pyodide.makeMemorySnapshot();
  const emscripten = (pyodide as unknown as { _module: Emscripten })._module;
  const memory = snapshot.subarray(headerSize(snapshot));
  const [stackStart, heapStart] = stackOf(emscripten);
  const heapEnd = emscripten._sbrk(0);
  memory.copyWithin(stackStart, heapStart, heapEnd);
  return snapshot.slice(0, headerSize(snapshot) + stackStart + heapEnd - heapStart).buffer;
}

/** Pyodide restores the static data, and is left to think that there is no more. */
function restoreHeap(emscripten: Emscripten, snapshot: Uint8Array): Uint8Array {
  const [stackStart, heapStart] = stackOf(emscripten);
  const heap = snapshot.subarray(headerSize(snapshot) + stackStart);
  emscripten._emscripten_resize_heap(heapStart + heap.length);
  emscripten.HEAPU8.set(heap, heapStart);
  return snapshot.subarray(0, snapshot.length - heap.length);
}

function headerSize(snapshot: Uint8Array): number {
  return new DataView(snapshot.buffer).getUint32(4, true);
}

function stackOf(emscripten: Emscripten): [number, number] {
  return [emscripten._emscripten_stack_get_end(), emscripten._emscripten_stack_get_base()];
}

function preload(pyodide: PyodideAPI, isForSnapshot: boolean): void {
  pyodide.runPython(`
import sys
sys.path[0] = "${CLIENT_FOLDER}"
from ${STARTUP} import preload
preload("${CLIENT_FOLDER}/layer", for_snapshot=${isForSnapshot ? "True" : "False"})
`);
}

async function load({ url, files, snapshot }: Boot, options: PyodideConfig): Promise<PyodideAPI> {
  const source = new Blob([files["pyodide/pyodide.asm.mjs"]], { type: "text/javascript" });
  const [module, glue, lockFileContents, library, client, bytecode, memory] = await Promise.all([
    WebAssembly.compileStreaming(
      new Response(files["pyodide/pyodide.asm.wasm"], { headers: { "Content-Type": "application/wasm" } }),
    ),
    import(/* @vite-ignore */ URL.createObjectURL(source)),
    files["pyodide/pyodide-lock.json"].text(),
    openArchive(files["pyodide/python_stdlib.zip"]),
    openArchive(files["python.zip"]),
    openArchive(files["bytecode.zip"], !snapshot),
    snapshot?.arrayBuffer().then((buffer) => new Uint8Array(buffer)),
  ]);

  // Pyodide can only fetch its WebAssembly and its standard library, so answer it with what is here.
  const { fetch } = self;
  const { instantiateStreaming } = WebAssembly;
  self.fetch = async () => ({ ok: true, arrayBuffer: async () => new ArrayBuffer(0) }) as Response;
  WebAssembly.instantiateStreaming = async (_, imports) => ({
    module,
    instance: await WebAssembly.instantiate(module, imports),
  });
  const pyodide = await loadPyodide({
    indexURL: `${url}pyodide/`,
    packageBaseUrl: `${url}pyodide/`,
    lockFileContents,
    createPyodideModule: async (settings) => {
      const emscripten = await glue.default({
        ...settings,
        // Python is about to start. From a zip it would compile each module twice, and find no `__pycache__`.
        onRuntimeInitialized(this: Emscripten) {
          this.FS.unlink(LIBRARY_FOLDER);
          layOut(this.FS, library, LIBRARY_FOLDER);
          layOut(this.FS, client, CLIENT_FOLDER);
          layOut(this.FS, bytecode, "/lib");
        },
      });
      if (memory) {
        const { restoreSnapshot } = emscripten.API;
        emscripten.API.restoreSnapshot = () => restoreSnapshot(restoreHeap(emscripten, memory));
      }
      return emscripten;
    },
    stdin: () => null,
    env: { PYTHONDONTWRITEBYTECODE: "1" },
    ...(memory && { _loadSnapshot: memory }),
    ...options,
  });
  self.fetch = fetch;
  WebAssembly.instantiateStreaming = instantiateStreaming;
  return pyodide;
}
