import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../lib/errors.ts";
import { type FileContent, type HeldContent, isLarge } from "../../protocol/sandbox.ts";
import { held } from "../large.ts";

/** A file's content, for a view. Of one on the server it fetches `most` bytes, and has the last ones meanwhile. */
export function useContent(content: FileContent, most: number): { held?: HeldContent; fault?: string } {
  const [fetched, setFetched] = useState<{ held?: HeldContent; fault?: string }>({});
  useEffect(() => {
    if (!isLarge(content)) return setFetched({ held: content });
    let isWanted = true;
    held(content, most).then(
      (bytes) => isWanted && setFetched({ held: bytes }),
      (error) => isWanted && setFetched({ fault: messageOf(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [isLarge(content) ? content.sha256 : content]);
  return isLarge(content) ? fetched : { held: content };
}
