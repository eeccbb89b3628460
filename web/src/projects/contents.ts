// A project as a share's fields, and back.

import { fromBase64, toBase64 } from "../lib/bytes.ts";
import { checkSizes } from "../protocol/limits.ts";
import { checked } from "./edits.ts";
import { held } from "./large.ts";
import { isWithin } from "./paths.ts";
import { BORROWED, bytesOf, contentFrom, fileAt, newProject, type Project, sizeOf } from "./project.ts";

export interface Contents {
  title: string;
  entry: string;
  args: string[];
  files: Record<string, string | { base64: string }>;
}

/** A share holds only files, so this one stands for an empty folder. */
const PLACEHOLDER = ".keep";

/** Fetches the files that lie on the server. Throws if they are too large to be passed on. */
export async function contentsOf({ name, entry, args, files: all, folders }: Project): Promise<Contents> {
  checkSizes(all.map((file) => ({ path: file.path, size: sizeOf(file) })));
  const files = await Promise.all(
    all.map(async ({ path, content }) => ({ path, content: await held(content) })),
  );
  const empty = folders.filter((folder) => !files.some(({ path }) => isWithin(path, folder)));
  const entries = [
    ...files.map(({ path, content }) => [
      path,
      typeof content === "string" ? content : { base64: toBase64(content) },
    ]),
    ...empty.map((folder) => [`${folder}/${PLACEHOLDER}`, ""]),
  ];
  return { title: name, entry, args: [...args], files: Object.fromEntries(entries) };
}

/** Throws unless the contents make a sound project. */
export function projectOf({ title, entry, args, files }: Contents): Project {
  const project = newProject({
    name: title.trim() || entry,
    origin: BORROWED,
    entry,
    args,
    files: Object.entries(files).map(([path, given]) => ({
      path,
      content: contentFrom(typeof given === "string" ? bytesOf(given) : fromBase64(given.base64)),
    })),
  });
  if (!fileAt(project, entry)) throw new Error("The file that this project should run is missing from it.");
  return checked(project);
}
