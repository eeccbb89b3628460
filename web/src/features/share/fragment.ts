// A whole project in an address: `#project=1.` and its gzipped JSON in base64url. Browsers keep a fragment to
// themselves, so no server stores or sees it.

import { fromBase64, gunzip, gzip, toBase64 } from "../../lib/bytes.ts";
import { type Contents, contentsOf, projectOf } from "../../projects/contents.ts";
import { type Project, sizeOf } from "../../projects/project.ts";
import { fields, list, text } from "../../protocol/checks.ts";
import { FRAGMENT_START } from "./address.ts";

const VERSION = "1";
/** Mail and chat apps cut longer addresses. */
const MAX_MADE_CHARS = 8000;
const MAX_READ_CHARS = 200_000;
const MAX_UNPACKED_BYTES = 2 ** 20;
const MAX_ARGS = 100;
const MAX_LINE = 1000;

/** Nothing, if the project is too large. */
export async function fragmentOf(project: Project): Promise<string | undefined> {
  if (project.files.reduce((size, file) => size + sizeOf(file), 0) > MAX_UNPACKED_BYTES) return undefined;
  const json = new Blob([JSON.stringify(contentsOf(project))]);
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
  if (!json) return undefined;
  const { title, entry, args, files } = fields(JSON.parse(new TextDecoder().decode(json)));
  const content = (given: unknown) =>
    typeof given === "string"
      ? given
      : { base64: toBase64(fromBase64(text(fields(given).base64, Infinity))) };
  return {
    title: text(title, MAX_LINE),
    entry: text(entry, MAX_LINE),
    args: list(args, MAX_ARGS).map((word) => text(word, MAX_LINE)),
    files: Object.fromEntries(Object.entries(fields(files)).map(([path, given]) => [path, content(given)])),
  };
}
