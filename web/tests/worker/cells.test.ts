import { expect, test } from "vitest";
import { CellEvents, type KernelEvent } from "../../src/protocol/cells.ts";
import { CELL_LIMITS } from "../../src/protocol/limits.ts";
import { parse } from "../../src/protocol/schema.ts";
import { CellBuffer } from "../../src/worker/cells.ts";

/** What the page hears of `act`, once checked as the page checks it. */
function sent(act: (cells: CellBuffer, publish: (event: object) => void) => void) {
  const batches: KernelEvent[][] = [];
  const cells = new CellBuffer(
    (message) => message.type === "cellEvents" && batches.push(parse(CellEvents, message).events),
    { set: () => {} },
  );
  cells.focus("a");
  act(cells, (event) => cells.publish(JSON.stringify(event)));
  cells.flush();
  const events = batches.flat();
  return { messages: batches.length, events, texts: events.map(textOf) };
}

function textOf(event: KernelEvent): unknown {
  if (event.kind === "update") return event.data["text/plain"];
  if (event.kind !== "output") return event.kind;
  return "data" in event.output ? event.output.data["text/plain"] : Object(event.output).text;
}

const content = (text: string) => ({ data: { "text/plain": text }, metadata: {} });
const display = (text: string) => ({
  kind: "output",
  output: { output_type: "display_data", ...content(text) },
});

test("streams and displays keep their order, in few messages", () => {
  const { messages, texts } = sent((cells, publish) => {
    for (let turn = 0; turn < 600; turn++) {
      cells.write("stdout", `out ${turn}\n`);
      publish(display(`display ${turn}`));
      cells.write("stderr", `err ${turn}\n`);
    }
  });
  const turns = Array.from({ length: 600 }, (_, turn) => [
    `out ${turn}\n`,
    `display ${turn}`,
    `err ${turn}\n`,
  ]);
  expect(texts).toEqual(turns.flat());
  expect(messages).toBeLessThan(200);
});

test("an animation sends its last frame, and a clear that waits undoes nothing", () => {
  const { texts } = sent((_, publish) => {
    for (let frame = 0; frame < 5000; frame++) {
      publish(display(`${frame}`));
      publish({ kind: "update", displayId: "bar", ...content(`bar ${frame}`) });
      publish({ kind: "clear", wait: true });
    }
  });
  expect(texts.slice(-3)).toEqual(["4999", "bar 4999", "clear"]);
  expect(texts.length).toBeLessThan(1000);
});

test("past its limit a cell shows its last lines, and a line that is redrawn never gets there", () => {
  const line = `${"x".repeat(99)}\n`;
  const flood = sent((cells) => {
    cells.write("stdout", line.repeat(30_000));
    cells.write("stderr", "the end\n");
  });
  expect(flood.texts[0]).toHaveLength(CELL_LIMITS.streamChars);
  expect(flood.texts.at(-1)).toMatch(/^Torchyard: a cell keeps 1,000,000 .*x\nthe end\n$/s);

  const bar = sent((cells) => {
    for (let step = 0; step < 50_000; step++) cells.write("stderr", `\r${"#".repeat(60)} ${step}`);
  });
  expect(bar.texts).toEqual([expect.stringMatching(/# 49999$/)]);
  expect(String(bar.texts[0]).length).toBeLessThan(50_000);
});

test("an area that is cleared between its outputs, or with its cell, never reaches the limit", () => {
  for (const [key, wait] of [
    ["a area", true],
    ["a", false],
  ] as const) {
    const { texts } = sent((cells, publish) => {
      for (let turn = 0; turn <= CELL_LIMITS.outputs; turn++) {
        cells.focus(key);
        publish({ kind: "clear", wait });
        cells.focus("a");
        cells.focus("a area");
        publish(display(`frame ${turn}`));
      }
    });
    expect(texts.at(-1)).toBe(`frame ${CELL_LIMITS.outputs}`);
  }
});
