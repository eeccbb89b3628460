// What takes the editor's place for a file that it cannot edit: a picture, the start of a long text, or a size.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { useTask } from "../../lib/task.ts";
import { MAX_EDITABLE_BYTES, MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import type { HeldContent, ProjectFile } from "../../protocol/sandbox.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { Fault } from "../../ui/Fault.tsx";
import { downloadFile } from "../download.ts";
import { isNotebook, isPicture, nameOf } from "../paths.ts";
import { bytesOf, sizeOf } from "../project.ts";
import { useContent } from "./useContent.ts";

const SHOWN_BYTES = 50_000;

export function isPreviewed({ path, content }: ProjectFile): boolean {
  return (typeof content !== "string" && !isNotebook(path)) || isPicture(path);
}

export function Preview({ file }: { file: ProjectFile }) {
  const size = sizeOf(file);
  const showsPicture = isPicture(file.path) && size <= MAX_FILE_BYTES;
  const { held, fault } = useContent(file.content, showsPicture ? size : SHOWN_BYTES);
  const text = useMemo(() => (held && !isPicture(file.path) ? startOfText(held) : undefined), [held]);
  const saving = useTask();
  const reason = size > MAX_EDITABLE_BYTES ? "too long to edit" : "not UTF-8, so not editable";
  return (
    <div class="preview" data-testid="preview">
      {showsPicture && held !== undefined ? (
        <Picture path={file.path} content={held} />
      ) : text ? (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        <pre tabIndex={0}>{text}</pre>
      ) : (
        <Empty icon="file" title={nameOf(file.path)}>
          {fault ?? (held === undefined ? "Fetching…" : "This is not text. A script can read it.")}
        </Empty>
      )}
      <Fault text={saving.fault} />
      <div class="preview-foot">
        <span class="spacer faint">
          {sizeText(size)}
          {text && `, ${reason}.${size > SHOWN_BYTES ? " This is its start." : ""}`}
        </span>
        <Button class="small" icon="download" onClick={() => saving.attempt(() => downloadFile(file))}>
          Download
        </Button>
      </div>
    </div>
  );
}

function Picture({ path, content }: { path: string; content: HeldContent }) {
  const [address, setAddress] = useState<string>();
  // A data: address, unlike a blob: one, would not have this page's origin if an SVG were opened in a tab.
  useLayoutEffect(() => {
    const reader = new FileReader();
    reader.onload = () => setAddress(String(reader.result));
    reader.readAsDataURL(
      new Blob([content], {
        type: /svg$/i.test(path) ? "image/svg+xml" : "image/png",
      }),
    );
    return () => reader.abort();
  }, [path, content]);
  return <div class="picture">{address && <img src={address} alt={path} />}</div>;
}

function startOfText(content: HeldContent): string | undefined {
  const start = bytesOf(content).subarray(0, SHOWN_BYTES);
  return start.includes(0) ? undefined : new TextDecoder().decode(start);
}
