import { signal } from "@preact/signals";
import type { ComponentChildren, ComponentType } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/**
 * A component whose code is fetched when it is first shown. Until then `waiting` is shown. If the code does not
 * come, `onFailure` is called, and what it gives is shown. The next showing tries again.
 */
export function lazy<Props extends object>(
  load: () => Promise<ComponentType<Props>>,
  onFailure: (props: Props) => ComponentChildren,
  waiting?: ComponentChildren,
): (props: Props) => ComponentChildren {
  const loaded = signal<ComponentType<Props>>();
  return (props) => {
    const [placeholder, setPlaceholder] = useState(waiting);
    useLayoutEffect(() => {
      if (loaded.value) return;
      load().then(
        (component) => (loaded.value = component),
        () => setPlaceholder(onFailure(props)),
      );
    }, []);
    const Loaded = loaded.value;
    return Loaded ? <Loaded {...props} /> : placeholder;
  };
}
