// Keeps a large table off the page's thread. It is sent the file's bytes, and then one request at a time.

import { type Preview, type Request, Source } from "./source.ts";

/** A number tells how far the reading has come. */
export type Said = Preview | number;

const PROGRESS_STEP = 0.02;

const say = (said: Said) => postMessage(said);

self.onmessage = ({ data: bytes }: MessageEvent<Uint8Array<ArrayBuffer>>) => {
  const source = new Source(bytes);
  self.onmessage = ({ data: request }: MessageEvent<Request>) => {
    let told = 0;
    const preview = source.answer(request, (fraction) => {
      if (fraction < told + PROGRESS_STEP) return;
      told = fraction;
      say(fraction);
    });
    say(preview);
  };
};
