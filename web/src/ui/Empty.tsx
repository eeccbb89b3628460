import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./Icon.tsx";

/** Stands where there is nothing to show, and says why. */
export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}
