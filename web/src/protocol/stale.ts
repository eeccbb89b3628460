// The mark in a notebook's file on a cell that was edited after the run that made its outputs. It names that run's
// count, so a later run anywhere else ends it.

const VERSION = 1;

export function isStale({ metadata, execution_count = null }: Record<string, unknown>): boolean {
  const mark = Object(Object(metadata).torchyard);
  return mark.version === VERSION && mark.edited_after === execution_count;
}

/** A cell's metadata, with or without the mark. */
export function withStaleMark(metadata: unknown, stale: boolean, count: unknown): Record<string, unknown> {
  const { torchyard: _, ...others } = Object(metadata);
  return stale ? { ...others, torchyard: { edited_after: count, version: VERSION } } : others;
}
