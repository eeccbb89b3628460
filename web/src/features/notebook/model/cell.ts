// One cell of an open notebook. Views follow its signals, and only its document writes them.

import { computed, signal } from "@preact/signals";
import { randomId } from "../../../lib/ids.ts";
import {
  attachmentsOf,
  countOf,
  type Json,
  type NotebookCell,
  objectOf,
  outputsOf,
  savedForm,
  sorted,
  tagsOf,
} from "../../../notebook/format.ts";
import type { Output } from "../../../protocol/cells.ts";
import { linesOf, sourceOf } from "../../../protocol/source.ts";
import { isStale, withStaleMark } from "../../../protocol/stale.ts";

export type CellType = "code" | "markdown" | "raw";

export class CellModel {
  /** Stays through edits, moves and changes from another place. It is not in the file. */
  readonly key = randomId();
  /** A type of some later Jupyter's counts as raw, and the file keeps it. */
  readonly type = signal<CellType>("code");
  readonly source = signal("");
  readonly outputs = signal<readonly Output[]>([]);
  readonly count = signal<number | null>(null);
  readonly attachments = signal(attachmentsOf({ cell_type: "raw" }));
  readonly metadata = signal<Json>({});
  readonly tags = computed(() => tagsOf(this.metadata.value));
  readonly state = signal<"idle" | "queued" | "running">("idle");
  /** The source that made the outputs, or null if that is only known to have been another. */
  readonly ranSource = signal<string | null>(null);
  /** The cell was edited after it made its outputs. */
  readonly isStale = computed(
    () => this.outputs.value.length > 0 && this.ranSource.value !== this.source.value,
  );
  id: unknown;

  private read!: ReturnType<CellModel["fields"]>;
  private spelled!: () => NotebookCell;

  constructor(cell: NotebookCell, spelled = () => cell) {
    this.load(cell, spelled);
  }

  static blank(type: CellType, source = ""): CellModel {
    const fields = type === "code" ? { execution_count: null, outputs: [] } : {};
    return new CellModel(
      sorted({ cell_type: type, metadata: {}, source: linesOf(source), ...fields }) as NotebookCell,
    );
  }

  /** Becomes what a file holds. Outputs that are the same stay the same objects, so that they are not drawn again. */
  load(cell: NotebookCell, spelled: () => NotebookCell): void {
    const [type, source, outputs] = [cell.cell_type, sourceOf(cell), outputsOf(cell)];
    const present = this.outputs.peek();
    const isSame = present.length === outputs.length && fingerprint(present) === fingerprint(outputs);
    this.id = cell.id;
    this.type.value = type === "code" || type === "markdown" ? type : "raw";
    this.source.value = source;
    if (!isSame) this.outputs.value = outputs;
    this.count.value = countOf(cell);
    this.attachments.value = attachmentsOf(cell);
    this.metadata.value = objectOf(cell.metadata);
    this.ranSource.value = isStale(cell) ? null : source;
    this.read = this.fields();
    this.spelled = spelled;
  }

  /** As the file should hold it. A field that has not changed is exactly as it was read. */
  saved(): NotebookCell {
    const [now, read] = [this.fields(), this.read];
    const cell = { ...this.spelled() };
    const isCode = now.type === "code";
    const isRetyped = now.type !== read.type;
    if (this.id === undefined) delete cell.id;
    else cell.id = this.id;
    if (now.source !== read.source)
      cell.source = typeof cell.source === "string" ? now.source : linesOf(now.source);
    if (isRetyped) {
      cell.cell_type = now.type;
      for (const field of isCode ? ["attachments"] : ["outputs", "execution_count"]) delete cell[field];
    }
    if (isCode && (isRetyped || now.outputs !== read.outputs)) cell.outputs = now.outputs.map(savedForm);
    if (isCode && (isRetyped || now.count !== read.count)) cell.execution_count = now.count;
    if (!isCode && now.attachments !== read.attachments) cell.attachments = now.attachments;
    if (now.metadata !== read.metadata) {
      const spelled = objectOf(cell.metadata);
      const fields = Object.entries(now.metadata);
      cell.metadata = Object.fromEntries(
        fields.map(([name, value]) => [name, value === read.metadata[name] ? spelled[name] : value]),
      );
    }
    if (now.isStale !== read.isStale || now.count !== read.count)
      cell.metadata = withStaleMark(cell.metadata, now.isStale, now.count);
    const hasNewField = Object.keys(cell).some((field) => !(field in this.spelled()));
    return hasNewField ? (sorted(cell) as NotebookCell) : cell;
  }

  private fields() {
    return {
      type: this.type.peek(),
      source: this.source.peek(),
      outputs: this.outputs.peek(),
      count: this.count.peek(),
      attachments: this.attachments.peek(),
      metadata: this.metadata.peek(),
      isStale: this.isStale.peek(),
    };
  }
}

function fingerprint(outputs: readonly Output[]): string {
  return JSON.stringify(outputs.map(savedForm));
}
