// What a dotted name in the user's code stands for, going by its imports and its plainest assignments.

import { type Entry, type Reference, type Scope, TENSOR, TOP } from "./reference.ts";

const IMPORT = /^[ \t]*(?:from +([\w.]+) +)?import +(?:\(([^)]*)\)|([^\n#;]*))/gm;
const IMPORTED = /^\s*([\w.]+|\*)(?:\s+as\s+(\w+))?\s*$/;
const NOT_A_TENSOR = /^(?:[[{]|[rbf]*["']|-?[\d.]+\s*$|(?:list|dict|set|str|open|range|sorted)\()/;
const MAX_DEPTH = 4;
/** Some other modules make names on demand, so a name that is not listed may work all the same. */
const FULLY_LISTED = /^(?:ui|torch|torch\.(?:nn|nn\.functional|nn\.init|optim|linalg|utils\.data))$/;

export class Names {
  /** The full name of each name that an import binds. */
  private readonly imported = new Map<string, string>();

  constructor(
    private readonly reference: Reference,
    private readonly program: string,
  ) {
    for (const [, from, enclosed, plain] of program.matchAll(IMPORT)) {
      for (const item of (enclosed ?? plain ?? "").replace(/#.*/g, "").split(",")) {
        const [, name, alias] = IMPORTED.exec(item) ?? [];
        if (name) this.bind(from, name, alias);
      }
    }
  }

  /** The entry for an absolute name, as an import would find it. */
  absolute(name: string): Entry | undefined {
    return this.within(this.scope(TOP), name.split("."));
  }

  /** `self.fc.weight`, `F.relu` or `optimizer.step`. A name that begins with a dot follows some expression. */
  entry(name: string, depth = 0): Entry | undefined {
    const cut = name.lastIndexOf(".");
    if (cut >= 0) return this.membersOf(name.slice(0, cut), depth)?.get(name.slice(cut + 1));
    const full = this.imported.get(name);
    return full === undefined ? undefined : this.absolute(full);
  }

  /** What may follow `owner` and a dot. Where nothing else is known of it, it is taken for a tensor. */
  membersOf(owner: string, depth = 0): Scope | undefined {
    const [root = ""] = owner.split(".");
    if (this.imported.has(root)) return this.scope(this.entry(owner, depth)?.scope);
    if (owner === "self") return this.scope(this.baseOf("\\w+", depth));
    const value = this.assignedTo(owner);
    if (value !== undefined && NOT_A_TENSOR.test(value)) return undefined;
    const [, maker] = /^([\w.]+)\(/.exec(value ?? "") ?? [];
    if (maker && depth < MAX_DEPTH) {
      const made = this.entry(maker, depth + 1);
      const scope = made?.kind === "class" ? made.scope : this.baseOf(maker, depth);
      if (scope) return this.scope(scope);
      const isForeign = !made && (this.imported.has(maker.split(".")[0] ?? "") || /^[A-Z]/.test(maker));
      if (isForeign || made?.kind === "class") return undefined;
    }
    const usesTorch = [...this.imported.values()].some((full) => /^torch\b/.test(full));
    return usesTorch ? this.scope(TENSOR) : undefined;
  }

  /** Why `name` cannot work, if that is certain. */
  problemWith(name: string): string | undefined {
    const [root = "", ...rest] = name.split(".");
    const start = this.imported.get(root);
    if (start === undefined) return undefined;
    const parts = [...start.split("."), ...rest];
    const last = parts.pop() ?? "";
    const module = this.absolute(parts.join("."));
    if (module?.kind !== "module" || this.scope(module.scope)?.has(last) !== false || last.startsWith("_")) {
      return undefined;
    }
    if (this.isRebound(root)) return undefined;
    const full = `${module.scope}.${last}`;
    if (this.reference.lacking.has(full)) return `${full} is not available in Torchyard.`;
    return FULLY_LISTED.test(module.scope ?? "") ? `${module.scope} has no “${last}”.` : undefined;
  }

  scope(name: string | undefined): Scope | undefined {
    return name === undefined ? undefined : this.reference.scopes.get(name);
  }

  private bind(from: string | undefined, name: string, alias: string | undefined): void {
    if (from && name === "*") {
      for (const each of this.scope(this.absolute(from)?.scope)?.keys() ?? [])
        this.bind(from, each, undefined);
    } else if (from || alias) this.imported.set(alias ?? name, from ? `${from}.${name}` : name);
    else {
      const [top = name] = name.split(".");
      this.imported.set(top, top);
    }
  }

  private within(scope: Scope | undefined, [first = "", ...rest]: string[]): Entry | undefined {
    const entry = scope?.get(first);
    return rest.length === 0 ? entry : this.within(this.scope(entry?.scope), rest);
  }

  /** The scope that one of the program's own classes inherits. */
  private baseOf(pattern: string, depth: number): string | undefined {
    for (const [, base = ""] of this.program.matchAll(
      new RegExp(`^\\s*class ${pattern}\\(([\\w.]+)`, "gm"),
    )) {
      const scope = depth < MAX_DEPTH ? this.entry(base, depth + 1)?.scope : undefined;
      if (scope) return scope;
    }
    return undefined;
  }

  private assignedTo(name: string): string | undefined {
    if (!/^\w[\w.]*$/.test(name)) return undefined;
    return new RegExp(`^[ \\t]*${name.replaceAll(".", "\\.")} *(?::[^=\\n]+)?= *([^=].*)`, "m").exec(
      this.program,
    )?.[1];
  }

  /** Whether the name may be a variable or a parameter somewhere, as `F` often is. */
  private isRebound(name: string): boolean {
    const binding = `\\b(?:def \\w+\\([^)]*|lambda [^:\\n]*|for [\\w, (]*)\\b${name}\\b(?!\\.)|^[\\w, \\t]*\\b${name}\\b[\\w, ]*=`;
    return new RegExp(binding, "m").test(this.program);
  }
}
