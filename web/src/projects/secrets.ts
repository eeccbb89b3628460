// Keeps this browser's token out of whatever is sent to other people.

import { currentToken } from "../api/token.ts";
import { isNotebook } from "./paths.ts";
import type { Project } from "./project.ts";

/** A shorter token could be in any text by chance. */
const TELLING_CHARS = 8;

/** Throws if a link to this project would give away this browser's access to the server. */
export function checkHasNoToken({ name, args, files }: Project, ...more: string[]): void {
  refuseToken([name, ...args, ...more].join(" "), "The title, description, arguments or controls");
  for (const { path, content } of files) {
    if (typeof content === "string")
      refuseToken(content, isNotebook(path) ? `A cell or an output of ${path}` : path);
  }
}

export function refuseToken(text: string, where: string): void {
  const token = currentToken() ?? "";
  if (token.length >= TELLING_CHARS && text.includes(token)) {
    throw new Error(
      `${where} would give away your token for this server. Take it out, or leave that part out.`,
    );
  }
}
