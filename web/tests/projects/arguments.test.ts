import { expect, test } from "vitest";
import { joinArguments, splitArguments } from "../../src/projects/arguments.ts";

test("a line is split as a shell would, with nothing expanded", () => {
  const line = String.raw` --name='a b'"c" two\ words '' $HOME "\"\n"`;
  expect(splitArguments(line)).toEqual(["--name=a bc", "two words", "", "$HOME", '"\\n']);
});

test("any words come back from their line", () => {
  const words = ["--rate", "", "it's", 'a "b"', "C:\\data\\", "two\nlines"];
  expect(splitArguments(joinArguments(words))).toEqual(words);
});

test("an open quote or a last backslash is named", () => {
  expect(() => splitArguments("a 'b")).toThrow("A ' is never closed");
  expect(() => splitArguments("a\\")).toThrow("Nothing follows");
});
