// Tells the status bar how a download of Python's files is going.

import type { RunState } from "./state.ts";

const REPORT_BYTES = 250_000;

export async function countedBlob(response: Response, state: RunState): Promise<Blob> {
  let unreported = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      output.enqueue(chunk);
      unreported += chunk.length;
      if (unreported < REPORT_BYTES) return;
      state.fetchedBytes.value += unreported;
      unreported = 0;
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob();
}
