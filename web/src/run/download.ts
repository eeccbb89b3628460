// Fetches one of Python's files, and tells the status bar how that is going.

import { serverGone } from "../api/client.ts";
import type { RunState } from "./state.ts";

/** Not `fetch`, whose bytes can only be counted by passing them through this thread, which is busy drawing the page. */
export function download(url: string, state: RunState): Promise<{ status: number; blob: Blob }> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    let counted = 0;
    request.onprogress = ({ loaded }) => {
      state.fetchedBytes.value += loaded - counted;
      counted = loaded;
    };
    request.onload = () => resolve({ status: request.status, blob: request.response });
    request.onerror = request.onabort = () => reject(serverGone());
    request.open("GET", url);
    request.responseType = "blob";
    request.send();
  });
}
