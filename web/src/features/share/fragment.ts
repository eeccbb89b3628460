// A whole project in an address: `#project=1.` and its gzipped JSON in base64url. Browsers keep a fragment to
// themselves, so no server stores or sees it.

import * as v from "valibot";
import { fromBase64, gunzip, gzip, toBase64 } from "../../lib/bytes.ts";
import { type Contents, contentsOf, projectOf } from "../../projects/contents.ts";
import { type Project, totalSize } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import { list, parse, text } from "../../protocol/schema.ts";
import { FRAGMENT_START } from "./address.ts";

const VERSION = "1";
/** Mail and chat apps cut longer addresses. */
const MAX_MADE_CHARS = 8000;
const MAX_READ_CHARS = 200_000;
const MAX_UNPACKED_BYTES = 2 ** 20;
const MAX_ARGS = 100;

const line = text(1000);
const base64 = v.pipe(
  v.string(),
  v.transform((given) => toBase64(fromBase64(given))),
);
const Packed = v.object({
  title: line,
  entry: line,
  args: list(line, MAX_ARGS),
  // As pairs, since valibot's record would leave out a file named “constructor”.
  files: v.pipe(
    v.custom<object>((files) => typeof files === "object" && files !== null),
    v.transform(Object.entries),
    v.array(v.tuple([v.string(), v.union([v.string(), v.object({ base64 })])])),
    v.transform((pairs) => Object.fromEntries(pairs)),
  ),
});

/** Nothing, if the project is too large. Throws if it holds this browser's token. */
export async function fragmentOf(project: Project): Promise<string | undefined> {
  if (totalSize(project.files) > MAX_UNPACKED_BYTES) return undefined;
  const contents = await contentsOf(project);
  checkHasNoToken(contents);
  const json = new Blob([JSON.stringify(contents)]);
  const encoded = toBase64(await gzip(json))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
  const fits = json.size <= MAX_UNPACKED_BYTES && encoded.length <= MAX_MADE_CHARS;
  return fits ? `${FRAGMENT_START}${VERSION}.${encoded}` : undefined;
}

export async function projectInFragment(fragment: string): Promise<Project> {
  const tooLarge = new Error("The project in this link is too large: a link holds up to 1 MB.");
  if (fragment.length > MAX_READ_CHARS) throw tooLarge;
  const [version = "", encoded = ""] = fragment.slice(FRAGMENT_START.length).split(".");
  if (version !== VERSION && /^\d{1,4}$/.test(version)) {
    throw new Error(`This link has format ${version}, which this Torchyard is too old to open.`);
  }
  const contents = await unpacked(encoded).catch(() => {
    throw new Error(
      "The project in this link is damaged. Perhaps the link was cut short when it was copied.",
    );
  });
  if (!contents) throw tooLarge;
  return projectOf(contents);
}

async function unpacked(encoded: string): Promise<Contents | undefined> {
  const packed = fromBase64(encoded.replaceAll("-", "+").replaceAll("_", "/"));
  const json = await gunzip(new Blob([packed]), MAX_UNPACKED_BYTES);
  return json && parse(Packed, JSON.parse(new TextDecoder().decode(json)));
}
