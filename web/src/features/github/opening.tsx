// Opens a notebook's address as something borrowed, or else the copy that the user has made of it.

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Transfers } from "../../projects/transfers.ts";
import type { Workspace } from "../../projects/workspace.ts";
import { type NotebookAddress, projectIdOf } from "./address.ts";
import { gather } from "./gathering.ts";
import { BroughtBar, CopyBar } from "./SourceBar.tsx";

export interface OpeningNeeds {
  workspace: Workspace;
  transfers: Transfers;
}

/** `link` is the page's own address for it. What there is to say goes in `bar`. */
export async function openNotebook(
  { workspace, transfers }: OpeningNeeds,
  address: NotebookAddress,
  link: string,
  bar: Signal<ComponentChildren>,
): Promise<void> {
  const id = projectIdOf(address);
  const close = () => (bar.value = undefined);

  async function fetchAnew(projectId?: string): Promise<void> {
    const gathered = await transfers.showing("Fetching from GitHub", (onProgress, cancelled) =>
      gather(address, onProgress, cancelled),
    );
    const { project } = gathered;
    await workspace.openBorrowed({ ...project, id: projectId ?? project.id }, link);
    bar.value = <BroughtBar {...gathered} address={address} close={close} />;
  }

  async function openCopy(): Promise<boolean> {
    if (!(await workspace.openKept(id))) return false;
    bar.value = <CopyBar address={address} fetchAnew={() => workspace.tasks.open(fetchAnew)} close={close} />;
    return true;
  }

  if (await openCopy()) return;
  await fetchAnew(id);
  // A student who signs in only now may have a copy on the server.
  const { library, state, tasks } = workspace;
  if (library.synced.value) return;
  const unsubscribe = library.synced.subscribe((synced) => {
    if (!synced) return;
    unsubscribe();
    tasks.enqueue(() => workspace.project.id === id && state.save.value === "unedited" && openCopy());
  });
}
