// Saves a file, or a project as a zip, to the user's computer. It needs no server, and no storage.

import { Zip, ZipDeflate, ZipPassThrough } from "fflate";
import { saveFile } from "../lib/download.ts";
import { nextTurn } from "../lib/yield.ts";
import type { ProjectFile } from "../protocol/sandbox.ts";
import type { OnProgress } from "./incoming.ts";
import { blobOf, held } from "./large.ts";
import { SETTINGS_FILE, SETTINGS_VERSION } from "./opening.ts";
import { nameOf } from "./paths.ts";
import { bytesOf, fileAt, type Project } from "./project.ts";

const BYTES_A_TURN = 1_000_000;

export async function downloadFile({ path, content }: ProjectFile): Promise<void> {
  download(nameOf(path), await blobOf(content));
}

export async function downloadZip(project: Project, onProgress: OnProgress): Promise<void> {
  download(`${project.name}.zip`, await zipOf(project, onProgress));
}

export async function zipOf(project: Project, onProgress: OnProgress): Promise<Blob> {
  const folders = project.folders.map((path) => ({ path: `${path}/`, content: new Uint8Array() }));
  const files = [...project.files, ...folders, ...settingsOf(project)];
  const pieces: BlobPart[] = [];
  const zip = new Zip((error, piece) => {
    if (error) throw error;
    pieces.push(piece as Uint8Array<ArrayBuffer>);
  });
  let sinceTurn = 0;
  for (const [index, { path, content }] of files.entries()) {
    // Weights and pictures hardly shrink, and would take long to try.
    const member = typeof content === "string" ? new ZipDeflate(path) : new ZipPassThrough(path);
    zip.add(member);
    const bytes = bytesOf(await held(content));
    member.push(bytes, true);
    sinceTurn += bytes.length;
    if (sinceTurn < BYTES_A_TURN) continue;
    sinceTurn = 0;
    onProgress((index + 1) / files.length);
    await nextTurn();
  }
  zip.end();
  return new Blob(pieces);
}

function settingsOf(project: Project): ProjectFile[] {
  const { entry, args } = project;
  if ((entry === "main.py" && args.length === 0) || fileAt(project, SETTINGS_FILE)) return [];
  return [
    { path: SETTINGS_FILE, content: `${JSON.stringify({ version: SETTINGS_VERSION, entry, args })}\n` },
  ];
}

/** With this type, a browser adds no ending of its own to the name. */
function download(name: string, content: BlobPart): void {
  saveFile(name, new Blob([content], { type: "application/octet-stream" }));
}
