import { expect, test } from "vitest";
import {
  addressInPage,
  isNotebookAddress,
  parseAddress,
  projectIdOf,
} from "../../../src/features/github/address.ts";

const LAB = { repository: "uni/course", parts: ["fall", "2025", "week 1", "c++ #1.ipynb"], isGist: false };
const PATH = "week%201/c++%20%231.ipynb";

test.each([
  `https://github.com/uni/course/blob/fall/2025/${PATH}`,
  ` www.github.com/uni/course/raw/refs/heads/fall/2025/${PATH}?plain=1 `,
  `https://raw.githubusercontent.com/uni/course/refs/heads/fall/2025/${PATH}`,
  `https://colab.research.google.com/github/uni/course/blob/fall%2F2025/${PATH}#scrollTo=a1`,
  `http://nbviewer.org/github/uni/course/blob/fall/2025/${PATH}`,
])("%s is the same notebook, also in the page's address", (text) => {
  expect(parseAddress(text)).toEqual(LAB);
  const bare = text.trim().replace(/[?#].*/, "");
  for (const given of [bare, encodeURIComponent(bare)])
    expect(parseAddress(addressInPage("", `?open=${given}&theme=dark`) ?? "")).toEqual(LAB);
});

test("Colab's form of address works on this server too", () => {
  expect(parseAddress(addressInPage(`github/uni/course/blob/fall/2025/${PATH}`, "") ?? "")).toEqual(LAB);
  expect(parseAddress(addressInPage("gist/ada/0f/a.ipynb", "") ?? "")).toEqual({
    repository: "ada/0f",
    parts: ["a.ipynb"],
    isGist: true,
  });
  expect(addressInPage("examples/curve_fit", "?reopen=1")).toBeUndefined();
});

test("other addresses are left alone, or explained", () => {
  for (const text of [
    "https://github.com/uni/course/blob/main/data.csv",
    "https://github.com/uni/course/blob/main/..%2F..%2Fother/a.ipynb",
    "https://github.com.example.org/uni/course/blob/main/a.ipynb",
    "https://github.com/uni/course/blob/a.ipynb",
    "",
  ]) {
    expect(isNotebookAddress(text)).toBe(false);
    expect(() => parseAddress(text)).toThrow("not the address of a notebook");
  }
  expect(() => parseAddress("https://colab.research.google.com/drive/1aB")).toThrow("Google Drive");
});

test("each notebook has an id of its own, whatever the repository's capitals", () => {
  expect(projectIdOf({ ...LAB, repository: "Uni/Course" })).toBe(projectIdOf(LAB));
  expect(projectIdOf({ ...LAB, parts: ["main", "a.ipynb"] })).not.toBe(projectIdOf(LAB));
  // Copies that people have made are found by it, so it must never change.
  expect(projectIdOf({ repository: "a", parts: [], isGist: false })).toBe("d228cb696f1a8caf78912b704e4a8964");
});
