import { expect, test, vi } from "vitest";
import { request } from "../../../src/api/client.ts";
import { followLosses } from "../../../src/features/jobs/api.ts";

vi.mock("../../../src/api/client.ts", () => ({ request: vi.fn(), ServerError: class extends Error {} }));

/** A byte at a time. */
function streamOf(text: string): Response {
  const body = new ReadableStream({
    start(controller) {
      for (const byte of new TextEncoder().encode(text)) controller.enqueue(Uint8Array.of(byte));
      controller.close();
    },
  });
  return new Response(body);
}

const losses = (start: number, ...all: unknown[]) =>
  `event: losses\ndata: ${JSON.stringify({ start, losses: all })}\n\n`;

test("each loss is given once, though the stream is cut in the middle of an event", async () => {
  vi.mocked(request)
    .mockResolvedValueOnce(
      streamOf(`event: state\ndata: {}\n\n: idle\n\n${losses(0, 2, "NaN")}${losses(2, 1).slice(0, -1)}`),
    )
    .mockResolvedValueOnce(streamOf(`${losses(2, 1, "-Infinity")}event: end\ndata: {}\n\n`));
  const onLosses = vi.fn();
  await followLosses("j", AbortSignal.timeout(30_000), onLosses);
  expect(onLosses.mock.calls).toEqual([
    [0, [2, Number.NaN]],
    [2, [1, -Infinity]],
  ]);
  expect(vi.mocked(request).mock.calls.map(([path]) => path)).toEqual([
    "jobs/j/events?after=0",
    "jobs/j/events?after=2",
  ]);
});
