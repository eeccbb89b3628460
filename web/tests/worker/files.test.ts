// The project's folder under a real Python, for a project that is kept in the browser.

import { loadPyodide } from "pyodide";
import { expect, test } from "vitest";
import type { FromSandbox, Start } from "../../src/protocol/sandbox.ts";
import { Files } from "../../src/worker/files/files.ts";
import { Voice } from "../../src/worker/files/voice.ts";

const python = await loadPyodide();
const page = new Map<string, string>();

function post(message: FromSandbox): void {
  if (message.type !== "files") return;
  for (const path of message.removed) page.delete(path);
  for (const { path, content } of message.written) page.set(path, new TextDecoder().decode(content));
}

const ignore = () => {};
const files = new Files(
  python.FS,
  () => (python as unknown as { _module: { HEAPU8: Uint8Array } })._module.HEAPU8,
  new Voice(post, ignore, ignore),
  { set: ignore } as never,
  { files: [], folders: [], keepsLarge: false } as unknown as Start,
);

function run(code: string): void {
  try {
    python.runPython(`import mmap, os\nfrom pathlib import Path\n${code}`);
  } finally {
    files.finish();
  }
}

test("a mapping writes back only when it has been changed itself", () => {
  run(`
Path("data").write_text("aaaa")
one, other = open("data", "r+b"), open("data", "r+b")
first, second = mmap.mmap(one.fileno(), 0), mmap.mmap(other.fileno(), 0)
second[:] = b"bbbb"
second.flush()
first.flush()`);
  expect(page.get("data")).toBe("bbbb");
  run('Path("data").write_text("cccc"); second.close()');
  expect(page.get("data")).toBe("cccc");
  run('first[:] = b"dddd"; first.close(); one.close(); other.close()');
  expect(page.get("data")).toBe("dddd");
});

test("while the server has no room, a write raises and leaves the file as it was", () => {
  run('Path("log").write_text("old"); Path("spare").write_text("spare")');
  files.noteFull("You have no room.");
  for (const code of [
    'Path("log").write_text("new")',
    'open("log", "ab", 0).write(b"more")',
    'Path("fresh").write_text("new")',
    'Path("/tmp/log").write_text("new"); os.replace("/tmp/log", "log")',
  ]) {
    expect(() => run(code)).toThrow("OSError");
    expect(files.takeRefusal()).toEqual(["ENOSPC", expect.stringContaining("be kept. You have no room.")]);
    expect([page.get("log"), page.has("fresh")]).toEqual(["old", false]);
  }
  run('os.remove("spare"); Path("log").write_text("new")');
  expect([page.get("log"), page.has("spare")]).toEqual(["new", false]);
});
