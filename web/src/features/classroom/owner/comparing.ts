import { held } from "../../../projects/large.ts";
import { fileAt, type Project, sizeOf } from "../../../projects/project.ts";
import { isSameFile } from "../../../projects/sync/merge.ts";
import { isLarge } from "../../../protocol/sandbox.ts";

/**
 * An exercise holds the bytes of a file that a copy knows only by its hash. Where the two are the same, this gives
 * the exercise the hash too. What the `earlier` copy had has been compared already.
 */
export async function withHashes(
  exercise: Project,
  copy: Project,
  earlier: Project | null,
): Promise<Project> {
  const files = exercise.files.map(async (file) => {
    const own = fileAt(copy, file.path);
    if (!own || !isLarge(own.content) || sizeOf(own) !== sizeOf(file)) return file;
    if (isSameFile(own, fileAt(earlier, file.path))) return file;
    return isSameFile(file, { ...own, content: await held(own.content) }) ? own : file;
  });
  return { ...exercise, files: await Promise.all(files) };
}
