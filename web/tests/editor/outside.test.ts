import { ChangeSet, Text } from "@codemirror/state";
import { expect, test } from "vitest";
import { changesBetween } from "../../src/editor/outside.ts";
import { Chance } from "../chance.ts";

test("the changes turn one text into the other", () => {
  const chance = new Chance(1);
  const text = () =>
    Array.from({ length: chance.below(14) }, () => chance.among(["a", "b", "\n", "😀", "😁"]));
  for (let round = 0; round < 3000; round++) {
    const [old, wanted] = [text().join(""), text().join("")];
    const changes = ChangeSet.of(changesBetween(old, wanted), old.length);
    expect(changes.apply(Text.of(old.split("\n"))).toString()).toBe(wanted);
  }
});

test("a cursor between two changes stays with its text", () => {
  const [old, wanted] = ["a = 1\nmy line\nb = 1\n", "new\na = 22\nmy line\nb = 3\n"];
  const changes = ChangeSet.of(changesBetween(old, wanted), old.length);
  expect(changes.mapPos(old.indexOf("line"))).toBe(wanted.indexOf("line"));
});
