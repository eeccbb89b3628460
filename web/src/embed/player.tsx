// The script of an exported recording.

import { showSite } from "./Exported.tsx";

declare const torchyardReplay: { title: string; recording: string } | undefined;

void showSite(() => {
  if (typeof torchyardReplay === "undefined")
    throw new Error("recording.js is missing. Unpack the whole zip.");
  return torchyardReplay;
});
