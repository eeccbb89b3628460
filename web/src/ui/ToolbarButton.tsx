import type { ComponentChildren } from "preact";
import type { IconName } from "./Icon.tsx";
import { Icon } from "./Icon.tsx";

interface Props {
  icon: IconName;
  label: string;
  title: string;
  onClick(): void;
  testId?: string;
  disabled?: boolean;
  children?: ComponentChildren;
}

/** Its label gives way in a narrow window, and on a phone the whole button does. */
export function ToolbarButton({ icon, label, testId, children, ...button }: Props) {
  return (
    <button type="button" class="button quiet desktop-only" data-testid={testId} {...button}>
      <Icon name={icon} />
      <span class="roomy-only">{label}</span>
      {children}
    </button>
  );
}
