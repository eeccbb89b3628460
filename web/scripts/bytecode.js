// `node scripts/bytecode.js [SITE_PACKAGES]` runs bytecode.py in Pyodide, whose bytecode no other Python can write.

import { mkdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { loadPyodide } from "pyodide";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const [sitePackages] = process.argv.slice(2);
const folders = {
  "/client": here("../python"),
  "/server": here("../../server"),
  "/installed": sitePackages,
  "/bytecode": here("../dist/bytecode"),
};

mkdirSync(folders["/bytecode"], { recursive: true });
const pyodide = await loadPyodide({ env: { PYTHONHASHSEED: "0", PYTHONDONTWRITEBYTECODE: "1" } });
for (const [inside, outside] of Object.entries(folders)) if (outside) pyodide.mountNodeFS(inside, outside);
try {
  pyodide.runPython(readFileSync(here("bytecode.py"), "utf8"));
} catch (error) {
  // Node would print the line that threw, which is all of Pyodide.
  console.error(error.message);
  process.exitCode = 1;
}
