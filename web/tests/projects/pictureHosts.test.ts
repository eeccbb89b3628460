import { expect, test, vi } from "vitest";
import { isHarmless, pictureHosts } from "../../src/projects/pictureHosts.ts";

test.each([
  ["raw.githubusercontent.com/a/b/main/c.png", true],
  ["github.com/user-attachments/assets/1", true],
  ["github.com/user-attachments/assets/../../login", false],
  ["raw.githubusercontent.com.pictures.test/c.png", false],
  ["pictures.test/pytorch.org/c.png", false],
])("a picture at %s is fetched unasked: %s", (address, expected) => {
  expect(isHarmless(new URL(`https://${address}`))).toBe(expected);
});

test("a host stays allowed for its own project, until a run writes Markdown there", () => {
  const stored = new Map<string, string>();
  const [getItem, setItem, removeItem] = [stored.get, stored.set, stored.delete].map((each) =>
    each.bind(stored),
  );
  vi.stubGlobal("window", { localStorage: { getItem, setItem, removeItem } });
  const allowedIn = (project: string) => {
    pictureHosts.open(project);
    return pictureHosts.allowed.value;
  };
  pictureHosts.open("mine");
  pictureHosts.allow("pictures.test");
  pictureHosts.noteWritten([{ path: "model.pt", content: "" }]);
  expect([allowedIn("other"), allowedIn("mine")]).toEqual([[], ["pictures.test"]]);
  pictureHosts.noteWritten([{ path: "lab.ipynb", content: "" }]);
  expect([pictureHosts.allowed.value, allowedIn("mine")]).toEqual([[], []]);
  vi.unstubAllGlobals();
});
