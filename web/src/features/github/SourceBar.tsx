// Says where the open notebook came from, and what did not come with it.

import type { ComponentChildren } from "preact";
import { counted, named } from "../../lib/format.ts";
import { MAX_FILE_BYTES, sizeText } from "../../protocol/limits.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { type NotebookAddress, pageOf } from "./address.ts";
import { MAX_BROUGHT_BYTES, MAX_BROUGHT_FILES } from "./choosing.ts";
import type { Gathered } from "./gathering.ts";
import "./github.css";

const MAX_LISTED = 200;

interface Props {
  address: NotebookAddress;
  close(): void;
}

export function BroughtBar({ address, project, leftOut, isListed, close }: Props & Gathered) {
  const missed = leftOut.filter(({ isMentioned }) => isMentioned).map(({ path }) => path);
  const others = project.files.length - 1;
  return (
    <Bar isWarning={missed.length > 0 || !isListed} close={close}>
      <div class="github-news">
        From <Source address={address} />
        {others > 0 && `, with ${counted(others, "other file")}`}.{" "}
        {!isListed &&
          "GitHub did not list all of the repository, so files that the notebook does not name may be missing. "}
        {missed.length > 0 && `The notebook may need ${named(missed)}, which did not come along.`}
        {leftOut.length > 0 && (
          <details>
            <summary>{counted(leftOut.length, "file")} left out</summary>
            <p class="faint">
              A link brings up to {MAX_BROUGHT_FILES} files and {sizeText(MAX_BROUGHT_BYTES)}, none over{" "}
              {sizeText(MAX_FILE_BYTES)}, and little that the notebook does not name. A cell can fetch more
              with <code>!wget</code> or <code>!git clone</code>.
            </p>
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
            <ul tabIndex={0}>
              {leftOut.slice(0, MAX_LISTED).map(({ path, size, hasFailed }) => (
                <li key={path}>
                  {path} <span class="faint">{hasFailed ? "could not be fetched" : sizeText(size)}</span>
                </li>
              ))}
              {leftOut.length > MAX_LISTED && <li>and {leftOut.length - MAX_LISTED} more</li>}
            </ul>
          </details>
        )}
      </div>
    </Bar>
  );
}

export function CopyBar({ address, fetchAnew, close }: Props & { fetchAnew(): void }) {
  return (
    <Bar isWarning={false} close={close}>
      <p>
        This is your own copy of the notebook from <Source address={address} />, as you left it.
      </p>
      <Button title="Your copy stays in the gallery" onClick={fetchAnew}>
        Open a fresh one
      </Button>
    </Bar>
  );
}

function Source({ address }: Pick<Props, "address">) {
  return (
    <a href={pageOf(address)} target="_blank" rel="noreferrer">
      {address.repository}
    </a>
  );
}

function Bar(props: { isWarning: boolean; close(): void; children: ComponentChildren }) {
  return (
    <div class="strip notice github-bar" role="status" data-testid="github" data-warning={props.isWarning}>
      {props.children}
      <IconButton icon="close" label="Dismiss" onClick={props.close} />
    </div>
  );
}
