// Sends a file to the server. It takes an XMLHttpRequest, since `fetch` tells nothing of an upload's progress.

import { accepted, authorization, serverGone } from "./client.ts";
import { serverUrl } from "./urls.ts";

const SILENCE_MS = 120_000;

/** `path` is below api/v1/. If `onProgress` throws, the upload is given up, and fails with that error. */
export async function upload(
  path: string,
  body: Blob,
  onProgress: (fraction: number) => void,
): Promise<Response> {
  const request = new XMLHttpRequest();
  let silence: ReturnType<typeof setTimeout> | undefined;
  const awaitNews = () => {
    clearTimeout(silence);
    silence = setTimeout(() => request.abort(), SILENCE_MS);
  };
  await new Promise((resolve, reject) => {
    request.open("POST", serverUrl(`api/v1/${path}`));
    const headers = { ...authorization(), "Content-Type": "application/octet-stream" };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.onload = resolve;
    request.onerror = request.onabort = () => reject(serverGone());
    request.upload.onprogress = ({ loaded }) => {
      awaitNews();
      try {
        onProgress(loaded / body.size);
      } catch (error) {
        reject(error);
        request.abort();
      }
    };
    awaitNews();
    request.send(body);
  }).finally(() => clearTimeout(silence));
  return accepted(new Response(request.responseText, { status: request.status }));
}
