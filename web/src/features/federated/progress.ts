import { brief, counted } from "../../lib/format.ts";
import { type Experiment, isPresent } from "./api.ts";

export function progressOf({ members, round, rounds, over }: Experiment): string {
  const training = members.filter(({ state }) => state === "training").length;
  const loss = rounds.findLast((each) => each.loss !== null)?.loss;
  return [
    counted(members.filter(isPresent).length, "member"),
    round
      ? `round ${round.number} waits for ${training} · ${Math.ceil(round.seconds_left)} s left`
      : `${counted(rounds.length, "round")} finished`,
    typeof loss === "number" && `loss ${brief(loss)}`,
    over && "ended",
  ]
    .filter(Boolean)
    .join(" · ");
}
