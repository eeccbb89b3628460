// A plain Pyodide boot, up to its first line of Python.

import { loadPyodide } from "/pyodide/pyodide.mjs";

loadPyodide().then(
  (pyodide) => postMessage({ version: pyodide.runPython("import pyodide; pyodide.__version__") }),
  (error) => postMessage({ error: String(error) }),
);
