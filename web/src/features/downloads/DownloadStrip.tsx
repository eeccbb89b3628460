// The little that is always in the page. The views load when a script first downloads.

import { serverGone } from "../../api/client.ts";
import { Fault } from "../../ui/Fault.tsx";
import { lazy } from "../../ui/lazy.tsx";
import type { StripProps } from "./Strip.tsx";
import "./downloads.css";

const Strip = lazy(
  async () => (await import("./Strip.tsx")).Strip,
  () => <Fault text={serverGone().message} />,
);

export function DownloadStrip(props: StripProps) {
  const { question, hosts } = props.permits;
  return question.value || hosts.value.length > 0 ? <Strip {...props} /> : null;
}
