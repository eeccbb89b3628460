import { useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../lib/errors.ts";
import { pictureHosts } from "../projects/pictureHosts.ts";
import type { Surroundings } from "./addresses.ts";
import { fromMarkdown } from "./prose.ts";
import { focusableIfScrolling } from "./scrolling.ts";
import { useResolve } from "./useResolve.ts";
import "./prose.css";

interface Props extends Omit<Surroundings, "isOutput"> {
  source: string;
  /** From `macrosOf`, so that one cell's `\newcommand` serves the others. */
  macros?: string;
}

/** Drawn again when `source`, `attachments` or `macros` changes, or a file that it shows. */
export function Markdown(props: Props) {
  const root = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const { source, attachments, macros } = props;
  const hosts = pictureHosts.allowed.value;

  const resolve = useResolve(props.resolve);

  useLayoutEffect(() => {
    const around: Surroundings = {
      attachments,
      resolve,
      onOpen: props.onOpen && ((path) => latest.current.onOpen?.(path)),
      onAnchor: (anchor) => latest.current.onAnchor?.(anchor),
    };
    try {
      root.current?.replaceChildren(fromMarkdown(source, around, macros));
    } catch (error) {
      const textContent = `This Markdown cannot be shown. ${messageOf(error)}`;
      root.current?.replaceChildren(
        Object.assign(document.createElement("p"), { className: "nb-note", textContent }),
      );
    }
    return focusableIfScrolling(root.current);
  }, [source, attachments, macros, hosts, resolve]);

  return <div class="nb-prose" ref={root} />;
}
