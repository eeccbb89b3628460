import type { ComponentChildren } from "preact";
import { Button } from "./Button.tsx";
import type { IconName } from "./Icon.tsx";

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
    <Button class="quiet desktop-only" icon={icon} data-testid={testId} {...button}>
      <span class="roomy-only">{label}</span>
      {children}
    </Button>
  );
}
