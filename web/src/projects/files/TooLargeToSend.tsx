import { named } from "../../lib/format.ts";
import { MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import { isTooLargeToSend } from "../contents.ts";
import type { Project } from "../project.ts";

/** Names the files that a link, a lesson or a hand-in leaves out. */
export function TooLargeToSend({ project }: { project: Project }) {
  const paths = project.files.filter(isTooLargeToSend).map(({ path }) => path);
  if (paths.length === 0) return null;
  return (
    <p class="callout">
      Left out, since a file over {sizeText(MAX_FILE_BYTES)} cannot be sent: {named(paths)}.
    </p>
  );
}
