// Makes a project of a notebook on GitHub and the files that go with it, each at its path in the repository.

import { bytesOfBlob } from "../../lib/bytes.ts";
import { checked } from "../../projects/edits.ts";
import type { OnProgress } from "../../projects/incoming.ts";
import { folderOf, isClutter, nameOf } from "../../projects/paths.ts";
import { BORROWED, contentFrom, newProject, type Project } from "../../projects/project.ts";
import { isSoundPath, type Sized } from "../../protocol/limits.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import type { NotebookAddress } from "./address.ts";
import { Choice, guesses } from "./choosing.ts";
import { GitHub } from "./github.ts";
import { type Mentions, mentionsIn, sourcesOf } from "./mentions.ts";

const AT_ONCE = 6;
const MAX_POINTER_BYTES = 200;
const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\n.*\nsize (\d+)\n$/;

export interface LeftOut extends Sized {
  isMentioned: boolean;
  /** Otherwise there was no room for it. */
  hasFailed: boolean;
}

export interface Gathered {
  project: Project;
  /** What the notebook mentions comes first. */
  leftOut: LeftOut[];
  /** Otherwise the repository may have more than is known here. */
  isListed: boolean;
}

export async function gather(
  address: NotebookAddress,
  onProgress: OnProgress,
  cancelled: AbortSignal,
): Promise<Gathered> {
  const { repository, parts, isGist } = address;
  const github = new GitHub(address, cancelled);
  const notebook = await github.file(parts);
  if (!notebook) {
    throw new Error(
      `GitHub has no public ${isGist ? `gist ${repository}` : `${parts.join("/")} in ${repository}`}. Check the address, in which capitals count. If it is private, download the notebook from GitHub and drop it on this page.`,
    );
  }
  const sources = sourcesOf(await notebook.text());
  if (sources === undefined && parts.length === 0)
    throw new Error(
      "That gist's first file is not a notebook. Use the address of the notebook's Raw button.",
    );

  const listing = isGist ? { refParts: parts.length - 1, files: [], isWhole: true } : await github.list();
  const ref = parts.slice(0, listing?.refParts ?? 1);
  const entry = parts.slice(ref.length).join("/") || "gist.ipynb";
  const mentions = mentionsIn(sources ?? "");
  const listed = listing?.files ?? [];
  const known = new Set(listed.map(({ path }) => path));
  const guessed = (listing?.isWhole ? [] : [...new Set(guesses(folderOf(entry), mentions))])
    .filter((path) => !known.has(path) && isSoundPath(path) && !isClutter(path))
    .map((path) => ({ path, size: 0 }));

  const choice = new Choice([...listed, ...guessed], { path: entry, size: notebook.size });
  const haul = new Haul(github, ref, choice, onProgress);
  await haul.add(entry, notebook);
  await haul.bringMentioned(mentions);
  await haul.bring(choice.takeRest());
  cancelled.throwIfAborted();

  const leftOut = [...listed, ...guessed.filter(({ path }) => haul.sizes.has(path))]
    .filter(({ path }) => !haul.files.has(path))
    .map(({ path, size }) => ({
      path,
      size: haul.sizes.get(path) ?? size,
      isMentioned: choice.mentioned.has(path),
      hasFailed: haul.failed.has(path),
    }))
    .sort((a, b) => Number(b.isMentioned) - Number(a.isMentioned));
  const files = [...haul.files.values()].sort((a, b) => a.path.localeCompare(b.path));
  const name = nameOf(entry).replace(/\.ipynb$/, "");
  const project = checked(newProject({ name, origin: BORROWED, entry, files }));
  return { project, leftOut, isListed: listing?.isWhole ?? false };
}

/** The files that have been fetched. One that cannot be had does not keep the notebook from opening. */
class Haul {
  readonly files = new Map<string, ProjectFile>();
  readonly failed = new Set<string>();
  /** Of those that are larger than they were listed. */
  readonly sizes = new Map<string, number>();
  private asked = 0;
  private answered = 0;

  constructor(
    private readonly github: GitHub,
    private readonly ref: readonly string[],
    private readonly choice: Choice,
    private readonly onProgress: OnProgress,
  ) {}

  async add(path: string, blob: Blob): Promise<void> {
    this.files.set(path, { path, content: contentFrom(await bytesOfBlob(blob)) });
  }

  /** And what the scripts among them mention in turn. */
  async bringMentioned(mentions: Mentions): Promise<void> {
    for (let wanted = this.choice.takeMentioned(mentions); wanted.length > 0; ) {
      await this.bring(wanted);
      wanted = wanted.flatMap(({ path }) => {
        const content = this.files.get(path)?.content;
        const isModule = path.endsWith(".py") && typeof content === "string";
        return isModule ? this.choice.takeMentioned(mentionsIn(content), folderOf(path)) : [];
      });
    }
  }

  async bring(files: readonly Sized[]): Promise<void> {
    this.asked += files.length;
    const queue = files.values();
    const work = async () => {
      for (const file of queue) {
        await this.fetch(file).catch(() => this.failed.add(file.path));
        this.onProgress(++this.answered / this.asked);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  }

  private async fetch({ path, size: listed }: Sized): Promise<void> {
    const parts = [...this.ref, ...path.split("/")];
    let blob = await this.github.file(parts);
    const pointer = blob && blob.size <= MAX_POINTER_BYTES ? LFS_POINTER.exec(await blob.text()) : null;
    const size = pointer ? Number(pointer[1]) : (blob?.size ?? 0);
    if (size > listed) {
      this.sizes.set(path, size);
      if (!this.choice.makeRoom({ path, size: size - listed })) return;
    }
    if (pointer) blob = await this.github.largeFile(parts);
    if (blob) await this.add(path, blob);
    else this.failed.add(path);
  }
}
