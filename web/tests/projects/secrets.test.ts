import { expect, test, vi } from "vitest";
import { CanvasWatch, checkHasNoToken } from "../../src/projects/secrets.ts";
import type { Drawing } from "../../src/protocol/drawing.ts";

const TOKEN = "k3Zq-aa8Lw_P0xVb7TnRy2Mc5HdJ9sGe";
vi.mock("../../src/api/token.ts", () => ({ currentToken: () => TOKEN }));

const pieces = TOKEN.match(/.{1,5}/g) ?? [];
const outputs = pieces.map((piece) => ({ output_type: "stream", text: [`\x1b[31m${piece}\x1b[0m\n`] }));

test.each<[string, object]>([
  ["The title", { title: `for ${TOKEN}` }],
  ["The arguments", { args: pieces }],
  ["A control", { controls: { [TOKEN]: 1 } }],
  ["A control", { controls: [{ items: [{ controls: [{ options: ["a", TOKEN.slice(0, 20)] }] }] }] }],
  ["A chart", { series: [{ name: "loss", source: TOKEN, points: new Float64Array(3) }] }],
  ["A figure", { figures: [{ items: [{ png: new TextEncoder().encode(`tEXt${TOKEN}`) }] }] }],
  ["The inspector", { inspections: [{ items: [{ view: { nodes: [{ value: { text: TOKEN } }] } }] }] }],
  ["What the run printed", { console: pieces.map((text) => ({ items: [{ stream: "stdout", text }] })) }],
  ["The name or the settings of a ticked run", { runs: [{ settings: [{ name: "x", value: TOKEN }] }] }],
  ["The name of a file", { files: { [`${TOKEN}/.keep`]: "" } }],
  ["weights.pt", { files: { "weights.pt": { base64: btoa(`\xff\0${TOKEN}`) } } }],
  ["A cell or an output of a.ipynb", { files: { "a.ipynb": JSON.stringify({ cells: [{ outputs }] }) } }],
  ["What you are sending", { added: new Map([["later", new Set([TOKEN])]]) }],
])("a token is found, and its place named: %s", (place, sent) => {
  expect(() => checkHasNoToken({ note: "fine" }, sent)).toThrow(`${place} would give away your token`);
});

test("what only resembles the token or the formats passes", () => {
  const files = { "a.ipynb": '{"base64": "not that!"}', "b.ipynb": "broken", "c.py": TOKEN.slice(0, 10) };
  expect(() => checkHasNoToken({ files, open: null, controls: { Rate: 0.5 } })).not.toThrow();
});

test("a canvas's token is found though it was written letter by letter, over several drawings", () => {
  const watch = new CanvasWatch();
  for (const piece of pieces) {
    const letters = [...new Set(piece)].sort();
    const details = letters.map((text) => ({ kind: "label", text }));
    watch.hear({ uses: Uint16Array.from(piece, (it) => letters.indexOf(it)), details } as Drawing);
    if (piece === pieces[1]) watch.check();
  }
  expect(() => watch.check()).toThrow("What the run drew");
});
