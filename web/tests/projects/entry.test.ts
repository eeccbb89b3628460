import { expect, test } from "vitest";
import { guessEntry } from "../../src/projects/entry.ts";

const GUARD = 'if __name__ == "__main__":\n    go()\n';

test.each<[string, Record<string, string>]>([
  ["train.py", { "data.py": "", "model.py": "", "train.py": "" }],
  ["main.py", { "a.py": "import main", "main.py": "", "train.py": "" }],
  ["run.py", { "data.py": GUARD, "model.py": "import data", "run.py": "from model import Net" }],
  ["fit.py", { "fit.py": "import os, train_utils as t", "train_utils.py": "" }],
  ["train.py", { "sweep.py": "import train", "train.py": "" }],
  ["go.py", { "config.py": "", "go.py": GUARD }],
  ["src/train.py", { "setup.py": "", "src/__init__.py": "", "src/train.py": "", "test_it.py": "" }],
  ["zoo.py", { "nets/cnn.py": "", "about.py": "", "zoo.py": "from nets import cnn" }],
  ["lab.ipynb", { "helpers.py": GUARD, "lab.ipynb": "{}", "data.csv": "" }],
])("the entry is guessed to be %s", (entry, files) => {
  expect(guessEntry(Object.entries(files).map(([path, content]) => ({ path, content })))).toBe(entry);
});
