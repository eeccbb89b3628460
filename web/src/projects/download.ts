// Saves a file, or a project as a zip, to the user's computer. That needs no server and no storage, except for
// large files: those the browser downloads from the server itself, straight to the disk.

import { Zip, ZipDeflate, ZipPassThrough } from "fflate";
import { ask } from "../api/client.ts";
import { serverUrl } from "../api/urls.ts";
import { saveAddress, saveFile } from "../lib/download.ts";
import { messageOf } from "../lib/errors.ts";
import { named } from "../lib/format.ts";
import { nextTurn } from "../lib/yield.ts";
import { isLarge, type ProjectFile } from "../protocol/sandbox.ts";
import type { OnProgress } from "./incoming.ts";
import { held } from "./large.ts";
import { SETTINGS_FILE, SETTINGS_VERSION } from "./opening.ts";
import { nameOf } from "./paths.ts";
import { bytesOf, fileAt, type Project } from "./project.ts";
import type { Workspace } from "./workspace.ts";

const BYTES_A_TURN = 1_000_000;

export async function downloadFile({ path, content }: ProjectFile): Promise<void> {
  const name = nameOf(path);
  if (!isLarge(content)) return download(name, content);
  await downloadFromServer(name, `files/${content.sha256}/export?${new URLSearchParams({ name })}`);
}

/** Where the server cannot make the zip, the user still gets all that this browser has, and hears of the rest. */
export async function downloadZip(workspace: Workspace, id: string, onProgress: OnProgress): Promise<void> {
  const { library } = workspace;
  workspace.drafts.flush();
  const isOpen = id === workspace.project.id;
  const project = isOpen ? workspace.project : (await library.load(id))?.project;
  if (!project) throw new Error("That project is no longer there.");
  const name = `${project.name}.zip`;
  const large = project.files.filter(({ content }) => isLarge(content)).map(({ path }) => path);
  if (large.length === 0) return download(name, await zipOf(project, onProgress));
  try {
    await (isOpen ? workspace.stored() : library.synced.value?.sync(id));
    const settings = settingsOf(project)[0]?.content ?? null;
    await downloadFromServer(name, `projects/${project.id}/export`, { settings });
  } catch (error) {
    const files = project.files.filter(({ content }) => !isLarge(content));
    download(name, await zipOf({ ...project, files }, onProgress));
    throw new Error(`The zip lacks what lies on the server: ${named(large)}. ${messageOf(error)}`);
  }
}

async function downloadFromServer(name: string, route: string, body?: object): Promise<void> {
  saveAddress(name, serverUrl((await ask<{ path: string }>("POST", route, body)).path));
}

/** The page holds each file in turn, so this is not for the largest. */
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
