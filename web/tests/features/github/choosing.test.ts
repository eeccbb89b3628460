import { expect, test } from "vitest";
import { Choice, guesses } from "../../../src/features/github/choosing.ts";
import { mentionsIn } from "../../../src/features/github/mentions.ts";

const MB = 2 ** 20;
const many = (folder: string, count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`${folder}/${at}.png`, 10]));

function brought(source: string, sizes: Record<string, number>): string[] {
  const notebook = { path: "week1/lab.ipynb", size: 10 };
  const choice = new Choice(
    [notebook, ...Object.entries(sizes).map(([path, size]) => ({ path, size }))],
    notebook,
  );
  return [...choice.takeMentioned(mentionsIn(source)), ...choice.takeRest()].map(({ path }) => path).sort();
}

test("a small repository comes whole", () => {
  expect(brought("", { "README.md": 1, "week2/lab.ipynb": 1 })).toEqual(["README.md", "week2/lab.ipynb"]);
});

test("of a large one, what is mentioned comes, and what lies beside the notebook", () => {
  const wanted = {
    "data/x.csv": 30 * MB,
    "data/joined.csv": 1,
    "data/by_name.csv": 1,
    "data/shell.zip": 1,
    "art/a cat.png": 1,
    "art/tag.svg": 1,
    "lib/plots.py": 1,
    "course/__init__.py": 1,
    "course/nets.py": 1,
    "digits/0/a.png": 1,
    "digits/1/a.png": 1,
  };
  const source = `
![A cat](../art/a%20cat.png "title") <img src="../art/tag.svg">
sys.path += ["..", "../lib"]
import os, plots as p
from course import nets
!unzip -q ../data/shell.zip
read('../data/x.csv', os.path.join("..", "data", "joined.csv"), DATA / "by_name.csv", "../data/huge.bin")
glob(f"../digits/{label}/*.png"), "../../outside.txt"`;
  const others = { "data/huge.bin": 51 * MB, "week1/notes.txt": 1, ...many("week9", 400) };
  expect(brought(source, { ...wanted, ...others })).toEqual(Object.keys(wanted).sort());
  expect(brought("", { ...wanted, ...others })).toEqual(["week1/notes.txt"]);
});

test("a folder comes whole or not at all", () => {
  const sizes = { ...many("week1/train", 301), ...many("week1/test", 2) };
  expect(brought("ImageFolder('train')", sizes)).toEqual(["week1/test/0.png", "week1/test/1.png"]);
});

test("with no listing, whatever looks like a file is tried", () => {
  const mentions = mentionsIn("import utils\nopen('../data/x.csv'), 'cuda', '1.5', 'https://a.org/b.csv'");
  expect(guesses("week1", mentions)).toEqual(["data/x.csv", "week1/utils.py"]);
});
