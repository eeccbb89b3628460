import { expect, test } from "vitest";
import { newProject } from "../../src/projects/project.ts";
import { withRestored } from "../../src/projects/undo.ts";

type Files = Record<string, string>;

const filesOf = (files: Files) => Object.entries(files).map(([path, content]) => ({ path, content }));

function undo(present: Files, lost: Files, replacements: Files = {}, folders: string[] = []) {
  const before = newProject({ name: "", entry: "main.py", files: filesOf(present) });
  const loss = { text: "", files: filesOf(lost), folders, replacements: filesOf(replacements) };
  const { project, note } = withRestored(before, loss);
  const files = Object.fromEntries(project.files.map(({ path, content }) => [path, content]));
  return { files, folders: project.folders, note };
}

test("a deleted file comes back beside a newer one, under a name that is free", () => {
  const present = { "model.pt": "new", "model_restored.pt": "other" };
  const { files, note } = undo(present, { "model.pt": "old", "log.txt": "log" });
  expect(files).toEqual({ ...present, "model_restored_2.pt": "old", "log.txt": "log" });
  expect(note).toBe("There is a newer model.pt, which is kept. The old one is back as model_restored_2.pt.");
});

test("a replacement is taken back only while it is unchanged", () => {
  const [lost, dropped] = [{ "a.py": "old" }, { "a.py": "dropped" }];
  expect(undo(dropped, lost, dropped)).toEqual({ files: lost, folders: [], note: null });
  expect(undo({ "a.py": "edited" }, lost, dropped).files).toEqual({
    "a.py": "edited",
    "a_restored.py": "old",
  });
});

test("a folder comes back whole beside a file that took its name, and a file beside a folder", () => {
  const { files, folders } = undo({ out: "new" }, { "out/a": "a", "out/b": "b" }, {}, ["out/empty"]);
  expect(files).toEqual({ out: "new", "out_restored/a": "a", "out_restored/b": "b" });
  expect(folders).toEqual(["out_restored/empty"]);
  expect(undo({ "v1.0/out/a": "new" }, { "v1.0/out": "old" }).files).toEqual({
    "v1.0/out/a": "new",
    "v1.0/out_restored": "old",
  });
});
