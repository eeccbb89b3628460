import { expect, test, vi } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { FromSandbox } from "../../src/protocol/sandbox.ts";
import { parse } from "../../src/protocol/schema.ts";

const output = (...lengths: number[]) => ({
  type: "output",
  pieces: lengths.map((length) => ({ text: "a".repeat(length) })),
});

test.each([
  ["type", { type: "snapshot", memory: new ArrayBuffer(8) }],
  ["text", output(LIMITS.outputChars, 1)],
  ["list", output(...Array(LIMITS.outputPieces + 1).fill(0))],
  ["list", { type: "files", written: [], removed: Array(2 ** 32 - 1) }],
  ["file", { type: "files", written: [{ path: "a", content: "text" }], removed: [] }],
  ["list of signatures", { type: "learned", signatures: new Uint8Array(LIMITS.signatureBytes + 1) }],
  ["experiment", { type: "permit", kind: "join", subject: "../other" }],
  ["experiment", { type: "permit", kind: "own", subject: "a" }],
])("message %# is refused for its %s", (part, message) => {
  expect(() => parse(FromSandbox, message)).toThrow(`with an invalid ${part}.`);
});

test("output of the greatest length passes, as stdout unless it says otherwise", () => {
  const text = "a".repeat(LIMITS.outputChars);
  const pieces = [{ stream: "stdout", text }];
  expect(parse(FromSandbox, output(text.length))).toEqual({ type: "output", pieces, skipped: false });
});

test("figures that make no sense are unknown, and do not end the run", () => {
  const meters = { type: "meters", steps: -1, memory: 2 ** 53 };
  expect(parse(FromSandbox, meters)).toEqual({
    type: "meters",
    steps: null,
    memory: null,
    trip: null,
    tier: null,
  });
  const failure = { message: "a".repeat(3000), file: null, line: 0, cell: 1.5 };
  expect(parse(FromSandbox, { type: "ended", failure, stopped: "yes", ticket: "" })).toEqual({
    type: "ended",
    execution: 0,
    status: 1,
    connectionLost: false,
    stopped: false,
    wantsFrames: false,
    failure: { message: "a".repeat(LIMITS.messageChars), file: null, line: null, cell: null },
  });
});

test("one large file, named many times, is refused before any copy is made", () => {
  const content = new Uint8Array(2 ** 20);
  const copy = vi.spyOn(content, "slice");
  const written = Array(LIMITS.changedPaths).fill({ path: "a", content });
  // A length below zero must not make room for those before it.
  written[written.length - 1] = { path: "a", content: { length: -1e12 } };
  expect(() => parse(FromSandbox, { type: "files", written, removed: [] })).toThrow("invalid file");
  expect(copy).not.toHaveBeenCalled();
});
