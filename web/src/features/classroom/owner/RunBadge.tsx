import { Badge } from "../../../ui/Table.tsx";
import type { HandIn } from "../api.ts";

export function RunBadge({ run, edited }: Pick<HandIn, "run" | "edited">) {
  const tone = run === "failed" ? "danger" : run === "finished" && !edited ? "good" : undefined;
  return <Badge tone={tone}>{`${run === "none" ? "not run" : run}${edited ? ", then edited" : ""}`}</Badge>;
}
