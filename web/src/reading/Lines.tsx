import { useMemo } from "preact/hooks";
import { piecesOf } from "./difference.ts";
import "./reading.css";

const TAGS = { same: "span", added: "ins", removed: "del", skipped: "small" } as const;

/** The lines that differ from `before`, or without it the whole text. */
export function Lines({ before, text }: { before?: string | undefined; text: string }) {
  const pieces = useMemo(() => piecesOf(before ?? "", text, before === undefined), [before, text]);
  return (
    <pre class="reading-lines">
      {pieces.map(({ kind, text }, index) => {
        const Tag = TAGS[kind];
        return <Tag key={index}>{text}</Tag>;
      })}
    </pre>
  );
}
