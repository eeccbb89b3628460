// The preview of a table as the user's choices change. A small table is read on the spot, so that the dialog
// never flickers, and a large one in a worker.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { messageOf } from "../../lib/errors.ts";
import type { OnProgress } from "../../projects/incoming.ts";
import { type Preview, type Request, Source } from "./source.ts";
import type { Said } from "./worker.ts";

const SMALL_BYTES = 100_000;

interface Reader {
  /** One at a time. */
  answer(request: Request, onProgress: OnProgress): Preview | Promise<Preview>;
  close?(): void;
}

interface Previewing {
  /** The latest answer, with the request that it is for. */
  last?: { request: Request; preview: Preview };
  /** How far the file has been read for this request, while it is being read. */
  fraction: number | null;
}

export function usePreview(bytes: Uint8Array<ArrayBuffer>, request: Request): Previewing {
  const [state, setState] = useState<Previewing>({ fraction: null });
  const queue = useMemo(() => {
    const reader: Reader = bytes.length <= SMALL_BYTES ? new Source(bytes) : inWorker(bytes);
    return { reader, turn: Promise.resolve() };
  }, [bytes]);
  useLayoutEffect(() => () => queue.reader.close?.(), [queue]);

  useLayoutEffect(() => {
    let isWanted = true;
    const update = (change: Previewing) => isWanted && setState((before) => ({ ...before, ...change }));
    const show = (preview: Preview) => void update({ last: { request, preview }, fraction: null });
    queue.turn = queue.turn
      .then(async () => {
        if (isWanted) show(await queue.reader.answer(request, (fraction) => update({ fraction })));
      })
      .catch((error) => show({ format: request.format, fault: messageOf(error), notes: [], isReady: false }));
    return () => {
      isWanted = false;
    };
  }, [queue, request]);
  return state;
}

function inWorker(bytes: Uint8Array<ArrayBuffer>): Reader {
  const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  const failure = new Promise<never>((_, fail) => {
    worker.onerror = ({ message }) =>
      fail(new Error(`The table could not be read. ${message ?? "Reload the page, and try again."}`));
  });
  worker.postMessage(bytes);
  return {
    answer(request, onProgress) {
      const answer = new Promise<Preview>((give) => {
        worker.onmessage = ({ data }: MessageEvent<Said>) =>
          typeof data === "number" ? onProgress(data) : give(data);
      });
      worker.postMessage(request);
      return Promise.race([answer, failure]);
    },
    close: () => worker.terminate(),
  };
}
