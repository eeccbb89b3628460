// A recording as a zip of static files, which play from any web host or straight from a disk.

import { type Zippable, zipSync } from "fflate";
import { build, serverGone } from "../../api/client.ts";
import { serverUrl } from "../../api/urls.ts";
import { toBase64 } from "../../lib/bytes.ts";
import { saveFile } from "../../lib/download.ts";
import { zipOf } from "../../projects/download.ts";
import { bytesOf, type Project } from "../../projects/project.ts";

// Classic scripts, and the recording inside one: a page on a disk may neither import nor fetch.
const PAGE = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <meta name="color-scheme" content="light dark" />
    <title>Torchyard</title>
    <link rel="stylesheet" href="player.css" />
    <script defer src="recording.js"></script>
    <script defer src="player.js"></script>
  </head>
  <body>
    <noscript>This recording needs JavaScript to play.</noscript>
  </body>
</html>
`;

export async function downloadSite(project: Project, recording: Uint8Array): Promise<void> {
  const data = { title: project.name, recording: toBase64(recording) };
  // The project stays zipped, so that none of its files becomes a page of the site that hosts this.
  const code = new Uint8Array(await (await zipOf(project, () => {})).arrayBuffer());
  const files: Zippable = {
    "index.html": bytesOf(PAGE),
    "player.js": await asset("player.js"),
    "player.css": await asset("player.css"),
    "recording.js": [bytesOf(`window.torchyardReplay = ${JSON.stringify(data)};\n`), { level: 1 }],
    "project.zip": [code, { level: 0 }],
  };
  saveFile(`${project.name} (replay).zip`, new Blob([zipSync(files) as Uint8Array<ArrayBuffer>]));
}

/** These names have no hash in them, so the query keeps another build's out of the cache. */
async function asset(name: string): Promise<Uint8Array> {
  const response = await fetch(serverUrl(`assets/${name}?build=${build}`)).catch(() => undefined);
  if (!response?.ok) throw serverGone();
  return new Uint8Array(await response.arrayBuffer());
}
