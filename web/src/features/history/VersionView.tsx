// One version of a project: what it changed, or any of its files, and the ways back to it.

import { useEffect, useState } from "preact/hooks";
import { dateOf } from "../../lib/format.ts";
import { useTask } from "../../lib/task.ts";
import { withFiles } from "../../projects/edits.ts";
import { fileAt, type Project } from "../../projects/project.ts";
import { isSame, isSameFile } from "../../projects/sync/merge.ts";
import type { RemoteProject } from "../../projects/sync/remote.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { ProjectVersion } from "../../protocol/rest.ts";
import { Reading } from "../../reading/Reading.tsx";
import { Button } from "../../ui/Button.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { Select } from "../../ui/Select.tsx";

const VIEWS = [
  ["changes", "What this version changed"],
  ["present", "What restoring would change"],
  ["text", "The whole file"],
] as const;

interface Props {
  version: ProjectVersion;
  hasEarlier: boolean;
  workspace: Workspace;
  remote: RemoteProject;
  close(): void;
}

interface Loaded {
  project: Project;
  earlier: Project | undefined;
  /** The paths of its large files that have dropped out of the history. */
  dropped: string[];
}

async function load({ version: { number }, hasEarlier, workspace, remote }: Props): Promise<Loaded> {
  const known = workspace.library.synced.value?.cache.peek(workspace.project.id)?.base ?? null;
  const outline = await remote.outline(number);
  const found = await remote.withContents(outline, known);
  const earlier = found !== "changed" && hasEarlier ? await remote.version(number - 1, found) : undefined;
  if (found === "changed" || earlier === "changed") {
    throw new Error("The project has just been changed in another place. Open its history again.");
  }
  const dropped = outline.files.filter(({ kept }) => !kept).map(({ path }) => path);
  return { project: found.project, earlier: earlier?.project, dropped };
}

export function VersionView(props: Props) {
  const { version, workspace, close } = props;
  const { isBusy, fault, attempt } = useTask();
  const [loaded, setLoaded] = useState<Loaded>();
  const [chosen, setChosen] = useState<string>();
  const [view, setView] = useState<(typeof VIEWS)[number][0]>("changes");
  useEffect(() => void attempt(async () => setLoaded(await load(props))), []);
  if (!loaded) return fault ? <Fault text={fault} /> : <p class="faint">Asking the server…</p>;

  const { project, earlier, dropped } = loaded;
  const paths = [...new Set([...version.changed, ...project.files.map((each) => each.path)])];
  const path = chosen ?? paths[0] ?? "";
  const [file, presentFile] = [fileAt(project, path), fileAt(workspace.project, path)];
  const since = {
    changes: { before: fileAt(earlier ?? null, path) },
    present: { before: presentFile },
    text: undefined,
  }[view];

  function remark(each: string): string {
    const [now, before] = [fileAt(project, each), fileAt(earlier ?? null, each)];
    return isSameFile(now, before) ? "" : ` (${now ? (before ? "changed" : "new") : "deleted"})`;
  }
  /** In place of a large file that is no longer kept, the present one stays. */
  function restoredProject(present: Project): Project {
    const files = project.files.flatMap((each) =>
      dropped.includes(each.path) ? (fileAt(present, each.path) ?? []) : each,
    );
    return { ...project, files };
  }
  const restore = (what: string, restored: (present: Project) => Project) =>
    attempt(() =>
      workspace.restore(restored, `Restored ${what}from ${dateOf(version.saved * 1000)}`).then(close),
    );

  return (
    <div class="stack">
      <div class="history-row">
        <Select
          aria-label="File"
          value={path}
          options={paths.map((each) => [each, each + remark(each)] as const)}
          onChange={setChosen}
        />
        <Select aria-label="Show" value={view} options={VIEWS} onChange={setView} />
      </div>
      <Reading label="Contents" file={file} files={project.files} since={since} />
      {dropped.length > 0 && (
        <p class="callout">
          The history no longer has this version of {dropped.join(", ")}. It keeps only the last few versions
          of a large file.
        </p>
      )}
      <Fault text={fault} />
      <div class="history-row">
        <p class="faint spacer">Restoring adds a version, so what you have now stays in the history.</p>
        <Button
          disabled={isBusy || !file || dropped.includes(path) || isSameFile(file, presentFile)}
          onClick={() => file && restore(`${path.slice(-100)} `, (present) => withFiles(present, [file]))}
        >
          Restore this file
        </Button>
        <Button
          class="primary"
          disabled={isBusy || isSame(project, workspace.project)}
          onClick={() => restore("", restoredProject)}
        >
          Restore the project
        </Button>
      </div>
    </div>
  );
}
