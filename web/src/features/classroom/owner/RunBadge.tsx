import { Badge } from "../../../ui/Table.tsx";
import type { HandIn } from "../api.ts";

const WORDS: Record<string, string> = { none: "not run", queued: "queued, not run" };

export function RunBadge({ run, edited }: Pick<HandIn, "run" | "edited">) {
  const tone = run === "failed" ? "danger" : run === "finished" && !edited ? "good" : undefined;
  return <Badge tone={tone}>{`${WORDS[run] ?? run}${edited ? ", then edited" : ""}`}</Badge>;
}
