import type { Project } from "./project.ts";

const KEEP_URL_MS = 60_000;

export function downloadFiles({ files }: Project): void {
  for (const { path, content } of files) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    link.download = path;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), KEEP_URL_MS);
  }
}
