// Files that lie on the server by their hash. A project holds only the reference.

import { request, serverGone } from "../api/client.ts";
import { upload } from "../api/upload.ts";
import { bytesOfBlob } from "../lib/bytes.ts";
import type { FileContent, HeldContent, LargeFile } from "../protocol/sandbox.ts";
import { isLarge } from "../protocol/sandbox.ts";

/** The server keeps the file for that place in the project, whose next save can name it. */
export async function uploadFile(
  projectId: string,
  path: string,
  content: Blob,
  onProgress: (fraction: number) => void = () => {},
): Promise<LargeFile> {
  const query = new URLSearchParams({ project: projectId, path });
  const { sha256, size } = await (await upload(`files?${query}`, content, onProgress)).json();
  return { sha256, size };
}

/** The file's first `size` bytes, or all of them. A browser keeps a large blob on disk. */
export async function fetchFile(file: LargeFile, size = file.size): Promise<Blob> {
  const query = file.person ? `?${new URLSearchParams({ person: file.person })}` : "";
  const headers: HeadersInit = size < file.size ? { Range: `bytes=0-${size - 1}` } : {};
  const response = await request(`files/${file.sha256}${query}`, { headers, signal: null });
  return response.blob().catch(() => {
    throw serverGone();
  });
}

/** Of a file on the server, at most its first `most` bytes. */
export async function held(content: FileContent, most?: number): Promise<HeldContent> {
  return isLarge(content) ? bytesOfBlob(await fetchFile(content, most)) : content;
}

export async function blobOf(content: FileContent): Promise<Blob> {
  return isLarge(content) ? fetchFile(content) : new Blob([content]);
}
