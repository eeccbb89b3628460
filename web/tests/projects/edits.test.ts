import { expect, test } from "vitest";
import { withFiles, withMove, withNewFile, withNewFolder, without } from "../../src/projects/edits.ts";
import { newProject } from "../../src/projects/project.ts";
import { MAX_FILES } from "../../src/protocol/limits.ts";

const filesAt = (...paths: string[]) => paths.map((path) => ({ path, content: "" }));
const project = newProject({
  name: "",
  entry: "src/main.py",
  files: filesAt("src/main.py", "data/a.csv", "data.txt"),
  folders: ["src/empty", "data/empty"],
});

test("a folder moves with its files, its empty folders and the entry", () => {
  expect(withMove(project, "src", "code")).toMatchObject({
    entry: "code/main.py",
    files: filesAt("code/main.py", "data/a.csv", "data.txt"),
    folders: ["code/empty", "data/empty"],
  });
});

test("a folder is deleted with all that it holds", () => {
  expect(without(project, "data")).toMatchObject({
    files: filesAt("src/main.py", "data.txt"),
    folders: ["src/empty"],
  });
});

test("an added file takes the place of its namesake", () => {
  const file = { path: "data/a.csv", content: "new" };
  expect(withFiles(project, [file]).files).toEqual(project.files.with(1, file));
});

const many = filesAt(...Array.from({ length: MAX_FILES }, (_, index) => `${index}.py`));

test.each([
  ["cannot go inside itself", () => withMove(project, "data", "data/old")],
  ["taken by data.txt", () => withMove(project, "data/a.csv", "data.txt")],
  ["taken by data", () => withNewFile(project, "data")],
  ["both a file and a folder", () => withNewFolder(project, "data.txt/in")],
  ["the file that Run starts", () => without(project, "src")],
  ["leads outside", () => withFiles(project, filesAt("../a.py"))],
  ["too many files", () => withFiles(project, many)],
])("an edit is refused with its reason: %s", (reason, edit) => {
  expect(edit).toThrow(reason);
});
