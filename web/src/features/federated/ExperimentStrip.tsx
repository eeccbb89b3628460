// The little that is always in the page. The views load when a script first asks for an experiment.

import { serverGone } from "../../api/client.ts";
import { Fault } from "../../ui/Fault.tsx";
import { lazy } from "../../ui/lazy.tsx";
import type { StripProps } from "./Strip.tsx";

const Strip = lazy(
  async () => (await import("./Strip.tsx")).Strip,
  () => <Fault text={serverGone().message} />,
);

export function ExperimentStrip(props: StripProps) {
  const { question, inUse } = props.permits;
  return question.value || inUse.value ? <Strip {...props} /> : null;
}
