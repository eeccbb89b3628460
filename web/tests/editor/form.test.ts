import { expect, test } from "vitest";
import { formOf, indentOf, inForm, withoutForm } from "../../src/editor/form.ts";

test.each(["a\nb\n", "\ufeffa\r\nb\r\n", "a\rb\r"])(
  "%j is edited as plain lines, and saved as it came",
  (content) => {
    expect(withoutForm(content)).toBe("a\nb\n");
    expect(inForm("a\nb\n", formOf(content))).toBe(content);
  },
);

test("the commonest line end stands for all", () => {
  expect(formOf("a\nb\r\nc\r\n").lineEnd).toBe("\r\n");
});

test("the first block gives the indent", () => {
  expect(["if a:\n  b", "if a:\n\tb", "a = 1"].map(indentOf)).toEqual(["  ", "\t", "    "]);
});
