// Starts Pyodide from the files that the page handed in, and imports torch.

import { loadPyodide, type PyodideAPI } from "pyodide";
import type { Boot } from "../protocol.ts";

const CLIENT_FOLDER = "/lib/torchyard";

export async function bootPython({ url, files }: Boot): Promise<PyodideAPI> {
  const source = new Blob([files["pyodide/pyodide.asm.mjs"]], { type: "text/javascript" });
  const module = await import(/* @vite-ignore */ URL.createObjectURL(source));
  const lockFileContents = await files["pyodide/pyodide-lock.json"].text();

  // Pyodide can only fetch its WebAssembly and its standard library, so answer those two requests here.
  const networkFetch = fetch;
  self.fetch = async (address) =>
    String(address).endsWith(".wasm")
      ? new Response(files["pyodide/pyodide.asm.wasm"], { headers: { "Content-Type": "application/wasm" } })
      : new Response(files["pyodide/python_stdlib.zip"]);
  const pyodide = await loadPyodide({
    indexURL: `${url}pyodide/`,
    packageBaseUrl: `${url}pyodide/`,
    lockFileContents,
    createPyodideModule: module.default,
    stdin: () => null,
    env: { PYTHONDONTWRITEBYTECODE: "1" },
  });
  self.fetch = networkFetch;

  pyodide.unpackArchive(await files["python.zip"].arrayBuffer(), "zip", { extractDir: CLIENT_FOLDER });
  pyodide.runPython(`
import sys
sys.path[0] = "${CLIENT_FOLDER}"
from torchyard_client.browser.script import preload
preload("${CLIENT_FOLDER}/layer")
`);
  return pyodide;
}
