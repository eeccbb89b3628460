import type { ComponentProps } from "preact";
import { Icon, type IconName } from "./Icon.tsx";

type Props = ComponentProps<"button"> & { class?: string; icon?: IconName };

/** Unlike a bare `<button>`, it submits no form unless its `type` says so. */
export function Button({ class: kind = "", icon, children, ...button }: Props) {
  return (
    <button type="button" class={`button ${kind}`} {...button}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}
