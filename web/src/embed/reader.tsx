// The script of an exported notebook.

import type { Contents } from "../projects/contents.ts";
import { showSite } from "./Exported.tsx";
import { SharedNotebook } from "./SharedNotebook.tsx";

declare const torchyardNotebook:
  | { title: string; recording?: string; path: string; files: Contents["files"] }
  | undefined;

void showSite(() => {
  if (typeof torchyardNotebook === "undefined")
    throw new Error("notebook.js is missing. Unpack the whole zip.");
  const { path, files, ...site } = torchyardNotebook;
  return { ...site, notebook: <SharedNotebook path={path} files={files} /> };
});
