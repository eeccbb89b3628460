import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { fragmentOf, projectInFragment } from "../../../src/features/share/fragment.ts";
import { newProject } from "../../../src/projects/project.ts";

vi.mock("../../../src/projects/large.ts", () => ({ held: (content: unknown) => content }));

const CONTENTS = { title: "Sent", entry: "main.py", args: [], files: { "main.py": "print(1)" } };
const packed = (changes: object) =>
  `#project=1.${gzipSync(JSON.stringify({ ...CONTENTS, ...changes })).toString("base64url")}`;

test("a project comes back from its link, whatever its files are called and hold", async () => {
  const files = [
    { path: "main.py", content: "\ufeffprint('größe')\r\n" },
    { path: "constructor", content: "" },
    { path: "__proto__", content: Uint8Array.of(0, 255, 254) },
  ];
  const parts = { name: "Mine", entry: "main.py", args: ["--rate", "a b"], files };
  const fragment = (await fragmentOf(newProject(parts))) ?? "";
  expect(fragment).toMatch(/^#project=1\.[\w-]+$/);
  expect(await projectInFragment(fragment)).toMatchObject(parts);
});

test("a project that would make too long a link gets none", async () => {
  const content = Array.from({ length: 2000 }, (_, index) => Math.sin(index)).join();
  expect(
    await fragmentOf(newProject({ name: "", entry: "a.py", files: [{ path: "a.py", content }] })),
  ).toBeUndefined();
});

test.each([
  ["damaged", packed({}).slice(0, -9)],
  ["damaged", packed({ args: Array(101).fill("") })],
  ["damaged", packed({ files: { "main.py": { base64: "?" } } })],
  ["format 2", "#project=2.abc"],
  ["too large", packed({ files: { "main.py": "#".repeat(2 ** 20) } })],
  ["missing", packed({ entry: "other.py" })],
  ["leads outside", packed({ files: { "main.py": "", "../a.py": "" } })],
])("link %# is refused: %s", async (reason, fragment) => {
  await expect(projectInFragment(fragment)).rejects.toThrow(reason);
});
