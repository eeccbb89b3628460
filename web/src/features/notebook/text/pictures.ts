// Puts pictures into a Markdown cell as attachments, so that they travel inside the file.

import { toBase64 } from "../../../lib/bytes.ts";
import { sizeText } from "../../../protocol/limits.ts";
import type { NotebookEditor } from "../editing/editor.ts";
import type { CellModel } from "../model/cell.ts";
import { views } from "./views.ts";

const MAX_PICTURE_BYTES = 5 * 2 ** 20;
const PICTURE = /^image\/(png|jpeg|gif|webp|svg\+xml)$/;

export function attachPictures({ document, needs }: NotebookEditor, cell: CellModel, files: File[]): void {
  needs.workspace.tasks.perform(async () => {
    for (const file of files) {
      if (!PICTURE.test(file.type))
        throw new Error(`${file.name} is not a PNG, JPEG, GIF, WebP or SVG picture.`);
      if (file.size > MAX_PICTURE_BYTES) {
        throw new Error(
          `${file.name} is over ${sizeText(MAX_PICTURE_BYTES)}. Add it to the project's files, and link to it there.`,
        );
      }
      const base64 = toBase64(new Uint8Array(await file.arrayBuffer()));
      const name = document.attach(cell, file.name, file.type, base64);
      const [link, view] = [`![${name}](attachment:${name})`, views.get(cell)];
      if (view) view.dispatch(view.state.replaceSelection(link), { userEvent: "input.paste" });
      else document.setSource(cell, `${cell.source.peek()}\n\n${link}`);
    }
  });
}
