// The little that is always in the page. The views load when a script first asks for an experiment.

import { useLayoutEffect, useState } from "preact/hooks";
import { serverGone } from "../../api/client.ts";
import { useChanges } from "../../lib/watched.ts";
import type { Permits } from "./permits.ts";

export interface StripProps {
  permits: Permits;
  /** Shows an experiment in full. An embed has no such view, and may not open an experiment. */
  onDetails?(id: string): void;
}

export function ExperimentStrip(props: StripProps) {
  const { permits } = props;
  useChanges(permits);
  const [loaded, setLoaded] = useState<typeof import("./Strip.tsx") | "failed">();
  const isWanted = Boolean(permits.question ?? permits.inUse);
  useLayoutEffect(() => {
    if (isWanted) import("./Strip.tsx").then(setLoaded, () => setLoaded("failed"));
  }, [isWanted]);
  if (!isWanted || !loaded) return null;
  if (loaded !== "failed") return <loaded.Strip {...props} />;
  return (
    <p class="callout danger" role="alert">
      {serverGone().message}
    </p>
  );
}
