import { newProject, type Project } from "../../../src/projects/project.ts";
import type { FileContent } from "../../../src/protocol/sandbox.ts";
import type { Chance } from "../../chance.ts";

export function projectWith(files: Record<string, FileContent>, fields: Partial<Project> = {}): Project {
  const listed = Object.entries(files).map(([path, content]) => ({ path, content }));
  return newProject({ id: "lab", name: "Lab", entry: "main.py", files: listed, ...fields });
}

export function filesOf({ files }: Project): Record<string, FileContent> {
  return Object.fromEntries(files.map(({ path, content }) => [path, content]));
}

export const START = projectWith({ "main.py": "a\n\nb\n\nc\n\nd\n\ne\n", "model.py": "f\ng\nh\n" });

/** Edits projects at random. Each line that it writes is unique, and is `owed` until it deletes that again. */
export class Typist {
  readonly owed = new Set<string>();
  private count = 0;

  constructor(private readonly chance: Chance) {}

  edit(project: Project): Project {
    const { chance } = this;
    const line = `line ${++this.count}`;
    this.owed.add(line);
    const files = filesOf(project);
    const kind = chance.below(10);
    const path = kind === 0 ? `new${chance.below(2)}.py` : chance.among(Object.keys(files));
    const lines = String(files[path] ?? "").split("\n");
    const cut = lines.splice(chance.below(lines.length), kind > 5 ? chance.below(3) : 0, line);
    files[path] = lines.join("\n");
    if (kind === 1 && path !== project.entry) {
      cut.push(...lines);
      delete files[path];
    }
    for (const each of cut) this.owed.delete(each);
    return projectWith(files);
  }

  missingFrom({ files }: Project): string[] {
    const lines = new Set(files.flatMap(({ content }) => String(content).split("\n")));
    return [...this.owed].filter((line) => !lines.has(line));
  }
}
