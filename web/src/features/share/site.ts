// A recording or a notebook as a zip of static files, which open from any web host or straight from a disk.

import { type Zippable, zipSync } from "fflate";
import { build, serverGone } from "../../api/client.ts";
import { serverUrl } from "../../api/urls.ts";
import { toBase64 } from "../../lib/bytes.ts";
import { saveFile } from "../../lib/download.ts";
import { type Contents, contentsOf } from "../../projects/contents.ts";
import { zipOf } from "../../projects/download.ts";
import { isMedia, nameOf } from "../../projects/paths.ts";
import { bytesOf, fileAt, type Project } from "../../projects/project.ts";

/** Classic scripts, and the data inside one: a page on a disk may neither import nor fetch. */
const pageFor = (viewer: string, data: string) => `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <meta name="color-scheme" content="light dark" />
    <title>Torchyard</title>
    <link rel="stylesheet" href="${viewer}.css" />
    <script defer src="${data}"></script>
    <script defer src="${viewer}.js"></script>
  </head>
  <body>
    <noscript>This page needs JavaScript.</noscript>
  </body>
</html>
`;

/** With the path of a `notebook`, the site shows that, and offers the recording if there is one. */
export async function downloadSite(
  project: Project,
  recorded?: Uint8Array,
  notebook?: string,
): Promise<void> {
  const replay = { title: project.name, recording: recorded && toBase64(recorded) };
  const [viewer, dataFile, variable, data] = notebook
    ? [
        "reader",
        "notebook.js",
        "torchyardNotebook",
        { ...replay, path: notebook, files: await filesShownBy(notebook, project) },
      ]
    : ["player", "recording.js", "torchyardReplay", replay];
  // The project stays zipped, so that none of its files becomes a page of the site that hosts this.
  const code = new Uint8Array(await (await zipOf(project, () => {})).arrayBuffer());
  const files: Zippable = {
    "index.html": bytesOf(pageFor(viewer, dataFile)),
    [`${viewer}.js`]: await asset(`${viewer}.js`),
    [`${viewer}.css`]: await asset(`${viewer}.css`),
    [dataFile]: [bytesOf(`window.${variable} = ${JSON.stringify(data)};\n`), { level: 1 }],
    "project.zip": [code, { level: 0 }],
  };
  const name = `${project.name} (${notebook ? "notebook" : "replay"}).zip`;
  saveFile(name, new Blob([zipSync(files) as Uint8Array<ArrayBuffer>]));
}

/** The notebook, which must be text, and the pictures and sounds that it names. */
async function filesShownBy(notebook: string, project: Project): Promise<Contents["files"]> {
  const text = String(fileAt(project, notebook)?.content);
  const isNamed = (name: string) =>
    text.includes(name) || text.includes(encodeURI(name)) || /[^ -~]/.test(name);
  const files = project.files.filter(
    ({ path }) => path === notebook || (isMedia(path) && isNamed(nameOf(path))),
  );
  return (await contentsOf({ ...project, files, folders: [] })).files;
}

/** These names have no hash in them, so the query keeps another build's out of the cache. */
async function asset(name: string): Promise<Uint8Array> {
  const response = await fetch(serverUrl(`assets/${name}?build=${build}`)).catch(() => undefined);
  if (!response?.ok) throw serverGone();
  return new Uint8Array(await response.arrayBuffer());
}
