// What `ui.history` tells the stage, and what the scrubber asks of it. torchyard_client/rewinding is the other end.

import * as v from "valibot";
import { STAGE_LIMITS } from "./limits.ts";
import { clipped, finite, list, type Of } from "./schema.ts";

const name = clipped(STAGE_LIMITS.nameChars);

/** How many points a series had at a snapshot. A branch counts on from there. */
const Cut = v.object({ name, source: name, count: v.pipe(finite, v.minValue(0)) });

const cuts = list(Cut, STAGE_LIMITS.cuts);

/** A control's or a script's setting, in the old line and in the branch. */
const Change = v.object({ label: name, from: name, to: name });

const changes = list(Change, STAGE_LIMITS.controls);

/**
 * Training goes on from an earlier step. It comes in order with the charts' points. The lines so far are the old
 * run. Each series goes on from its cut, and one that has none starts empty.
 */
export const Branch = v.object({
  type: v.literal("branch"),
  /** As the history counts, which need not be as any chart does. */
  step: finite,
  cuts,
  changes,
  /** What the script has called the branch, or nothing. */
  name,
});

/** How the history stands, replacing what was said before. A recording leaves it out. */
export const History = v.object({
  type: v.literal("history"),
  /** Those of the snapshots, rising. The last is the end. None means that the history is closed. */
  steps: list(finite, STAGE_LIMITS.snapshots + 1),
  unit: v.picklist(["step", "frame"], "kind"),
  /** The earlier step that the script's state has been put back to, and where the charts stood then. */
  shown: v.nullable(v.object({ step: finite, cuts })),
  /** What a branch rewinds, and what it does not, in a few words each. */
  kept: list(name, STAGE_LIMITS.historyNames),
  left: list(name, STAGE_LIMITS.historyNames),
  /** What became of the last request, if there is anything to say. */
  notice: clipped(STAGE_LIMITS.textChars),
  /** That of the last request which has been carried out. */
  revision: finite,
});

export type Cut = Of<typeof Cut>;
export type Change = Of<typeof Change>;
export type Branch = Of<typeof Branch>;
export type History = Of<typeof History>;

/** "show" pauses training, "resume" goes on from the end, and "branch" from `step`. A null step is the end. */
export interface Rewind {
  kind: "rewind";
  action: "show" | "resume" | "branch" | "save";
  step: number | null;
  revision: number;
}
