// What takes the editor's place for a file that it cannot edit: a picture, the start of a long text, or a size.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { MAX_EDITABLE_BYTES, sizeText } from "../../protocol/limits.ts";
import { isLarge, type ProjectFile } from "../../protocol/sandbox.ts";
import { Button } from "../../ui/Button.tsx";
import { Empty } from "../../ui/Empty.tsx";
import { downloadFile } from "../download.ts";
import { isPicture, nameOf } from "../paths.ts";
import { bytesOf, sizeOf } from "../project.ts";

const SHOWN_BYTES = 50_000;

export function isPreviewed({ path, content }: ProjectFile): boolean {
  return (typeof content !== "string" && !path.endsWith(".ipynb")) || isPicture(path);
}

export function Preview({ file }: { file: ProjectFile }) {
  const text = useMemo(() => startOfText(file), [file]);
  const size = sizeOf(file);
  const reason = size > MAX_EDITABLE_BYTES ? "too long to edit" : "not UTF-8, so not editable";
  return (
    <div class="preview" data-testid="preview">
      {isPicture(file.path) ? (
        <Picture file={file} />
      ) : text ? (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        <pre tabIndex={0}>{text}</pre>
      ) : (
        <Empty icon="file" title={nameOf(file.path)}>
          This is not text. A script can read it.
        </Empty>
      )}
      <div class="preview-foot">
        <span class="spacer faint">
          {sizeText(size)}
          {text && `, ${reason}.${size > SHOWN_BYTES ? " This is its start." : ""}`}
        </span>
        <Button class="small" icon="download" onClick={() => downloadFile(file)}>
          Download
        </Button>
      </div>
    </div>
  );
}

function Picture({ file }: { file: ProjectFile }) {
  const [address, setAddress] = useState<string>();
  // A data: address, unlike a blob: one, would not have this page's origin if an SVG were opened in a tab.
  useLayoutEffect(() => {
    const reader = new FileReader();
    reader.onload = () => setAddress(String(reader.result));
    reader.readAsDataURL(
      new Blob([isLarge(file.content) ? "" : file.content], {
        type: /svg$/i.test(file.path) ? "image/svg+xml" : "image/png",
      }),
    );
    return () => reader.abort();
  }, [file]);
  return <div class="picture">{address && <img src={address} alt={file.path} />}</div>;
}

function startOfText({ path, content }: ProjectFile): string | undefined {
  if (isLarge(content)) return undefined;
  const start = bytesOf(content).subarray(0, SHOWN_BYTES);
  return start.includes(0) || isPicture(path) ? undefined : new TextDecoder().decode(start);
}
