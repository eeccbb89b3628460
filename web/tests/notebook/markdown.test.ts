import { expect, test } from "vitest";
import { macrosOf, replaceFormulas } from "../../src/notebook/formulas.ts";
import { headingsOf } from "../../src/notebook/syntax.ts";

const marked = (source: string) =>
  replaceFormulas(source, ({ tex, isDisplay }) => (isDisplay ? `⟦${tex}⟧` : `⟨${tex}⟩`));

test.each([
  ["$a_1$ and $ b $", "⟨a_1⟩ and ⟨ b ⟩"],
  ["$$\nx\n\ny\n$$", "⟦\nx\n\ny\n⟧"],
  ["\\(x\\), \\\\(y\\\\) and \\[x^2\\]", "⟨x⟩, ⟨y⟩ and ⟦x^2⟧"],
  ["\\begin{align}a &= b \\\\ c\\end{align}", "⟦\\begin{align}a &= b \\\\ c\\end{align}⟧"],
  ["\\begin{a}\\begin{a}x\\end{a}\\end{a}!", "⟦\\begin{a}\\begin{a}x\\end{a}\\end{a}⟧!"],
  ["$\\text{if $x$}$", "⟨\\text{if $x$}⟩"],
  ["$\\$5$", "⟨\\$5⟩"],
  ["28$\\times$28, $2$ or $3 + x $", "28⟨\\times⟩28, ⟨2⟩ or ⟨3 + x ⟩"],
  ["It costs $5 if $x$ is small", "It costs $5 if ⟨x⟩ is small"],
  ["> $$\n> x\n> $$", "> ⟦\nx\n⟧"],
  ["`$` then $x$", "`$` then ⟨x⟩"],
  ["```\n$a\n```\n$x$", "```\n$a\n```\n⟨x⟩"],
])("finds the formulas in %j", (source, found) => {
  expect(marked(source)).toBe(found);
});

test.each([
  "From $5 to $10, or $20-$30 (once $1,000).",
  "It was 5$ and is now 10$.",
  "\\$x\\$",
  "`echo $A $B` and ``a ` $x$``",
  "~~~sh\n$ cd $HOME\n~~~",
  "$x\n\ny$",
  "See \\[1\\].",
])("leaves %j alone", (source) => {
  expect(marked(source)).toBe(source);
});

test("gathers the definitions of macros, but not from code", () => {
  expect(macrosOf(["$x$ $\\newcommand{\\R}{r}$", "`$\\def\\a{b}$`"])).toBe("\\newcommand{\\R}{r}");
});

test("lists headings as their text, with Jupyter's anchors", () => {
  const source = "# The *loss* & `L`\n```\n# code\n```\nOn $x_1$\n---\n<h3 align=center>Raw</h3>";
  expect(headingsOf(source)).toEqual([
    { level: 1, text: "The loss & L", anchor: "The-loss-&-L" },
    { level: 2, text: "On $x_1$", anchor: "On-$x_1$" },
    { level: 3, text: "Raw", anchor: "Raw" },
  ]);
});
