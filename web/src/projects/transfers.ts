// Moves files in and out of the workspace, showing the progress of each wait and letting it be cancelled.

import { signal } from "@preact/signals";
import type { Keeper } from "../api/session.ts";
import { sizeText } from "../protocol/limits.ts";
import { downloadZip } from "./download.ts";
import { fetchAddress, fileNameIn, parseAddress } from "./fetching.ts";
import { type Incoming, type OnProgress, readAll } from "./incoming.ts";
import { type Bundle, bundleOf, isWholeProject, projectFrom } from "./opening.ts";
import { checkPath, joined } from "./paths.ts";
import { Cancelled } from "./tasks.ts";
import type { Workspace } from "./workspace.ts";

/** A wait that can be cancelled. The fraction is null while the whole is not known. */
interface Progress {
  label: string;
  fraction: number | null;
}

const ZIPPING = "Making the zip";

export class Transfers implements Keeper {
  readonly progress = signal<Progress | null>(null);
  private current = new AbortController();

  /** `claim` is shown a file that was dropped alone, and says whether it will deal with that itself.
   * `openerOf` gives the way to open an address that stands for more than a file. */
  constructor(
    private readonly workspace: Workspace,
    private readonly claim: (file: Incoming) => boolean,
    readonly openerOf: (address: string) => (() => Promise<void>) | undefined,
  ) {}

  /** The open project's id, if it is kept on the server. */
  get uploadsTo(): string | undefined {
    return this.workspace.isOnServer ? this.workspace.project.id : undefined;
  }

  /** Opens the files, or the one zip among them, as a new project. */
  open(incoming: Incoming[]): Promise<void> {
    return this.showing("Opening files", async (onProgress) => {
      await this.openBundle(await bundleOf(incoming), onProgress);
    });
  }

  /** Adds the files, or what the one zip holds, to a folder of the open project. */
  add(incoming: Incoming[] | Promise<Incoming[]>, folder: string): Promise<void> {
    return this.showing("Adding files", async (onProgress) => {
      await this.addBundle(await bundleOf(await incoming), folder, onProgress);
    });
  }

  /** Does what suits the files: unless one is claimed, a whole project is opened, and the rest is added. */
  take(dropped: Incoming[] | Promise<Incoming[]>): Promise<void> {
    return this.showing("Reading files", async (onProgress) => {
      const incoming = await dropped;
      const [file] = incoming;
      if (file && incoming.length === 1 && this.claim(file)) return;
      const bundle = await bundleOf(incoming);
      if (isWholeProject(bundle)) await this.openBundle(bundle, onProgress);
      else await this.addBundle(bundle, "", onProgress);
    });
  }

  /** With a `path`, the file goes there as it is. Without one, it is taken as if it had been dropped. */
  async fetch(address: string, path?: string): Promise<void> {
    const open = path === undefined && this.openerOf(address);
    if (open) return open();
    const url = parseAddress(address);
    const name = path ?? fileNameIn(url);
    checkPath(name);
    const label = `Fetching from ${url.host}`;
    const file = await this.showing(label, () =>
      fetchAddress(url, name, this.workspace.isOnServer, this.current.signal, (done, total) => {
        this.progress.value = { label: `${label}: ${sizeText(done)}`, fraction: total && done / total };
      }),
    );
    await (path === undefined ? this.take([file]) : this.place(file));
  }

  /** Adds one file just as it is, even a zip. */
  place(file: Incoming): Promise<void> {
    return this.showing("Adding the file", async (onProgress) => {
      this.workspace.addFiles(await readAll([file], onProgress, this.uploadsTo));
    });
  }

  exportZip(id = this.workspace.project.id): Promise<void> {
    return this.showing(ZIPPING, (onProgress) => downloadZip(this.workspace, id, onProgress));
  }

  /** Files that are still on their way in are in no project yet. */
  async settle(): Promise<number> {
    return [undefined, ZIPPING].includes(this.progress.value?.label) ? 0 : 1;
  }

  cancel(): void {
    this.current.abort(new Cancelled());
  }

  private async openBundle(bundle: Bundle, onProgress: OnProgress): Promise<void> {
    const keepsLarge = this.workspace.library.synced.value !== undefined;
    await this.workspace.openNew(await projectFrom(bundle, onProgress, keepsLarge));
  }

  private async addBundle({ files }: Bundle, folder: string, onProgress: OnProgress): Promise<void> {
    if (files.length === 0) throw new Error("There are no files in that.");
    const placed = files.map((file) => ({ ...file, path: joined(folder, file.path) }));
    for (const { path } of files) checkPath(path);
    this.workspace.addFiles(await readAll(placed, onProgress, this.uploadsTo));
    if (placed[0] && placed.length === 1) this.workspace.state.showFile(placed[0].path);
  }

  async showing<T>(
    label: string,
    work: (onProgress: OnProgress, cancelled: AbortSignal) => Promise<T>,
  ): Promise<T> {
    this.current = new AbortController();
    const { signal } = this.current;
    const show = (fraction: number | null) => {
      signal.throwIfAborted();
      this.progress.value = { label, fraction };
    };
    show(null);
    try {
      return await work(show, signal);
    } finally {
      this.progress.value = null;
    }
  }
}
