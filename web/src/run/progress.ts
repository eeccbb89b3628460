// Tells the status bar how a download of Python's files is going.

import type { Store } from "../app/store.ts";

const REPORT_BYTES = 250_000;

export async function countedBlob(response: Response, store: Store): Promise<Blob> {
  let unreported = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      output.enqueue(chunk);
      unreported += chunk.length;
      if (unreported < REPORT_BYTES) return;
      store.dispatch({ type: "pythonFetched", bytes: unreported });
      unreported = 0;
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob();
}
