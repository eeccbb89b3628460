import type { ComponentProps } from "preact";
import { Icon, type IconName } from "./Icon.tsx";

type Props = ComponentProps<"button"> & { class?: string; icon: IconName; label: string; onClick(): void };

export function IconButton({ icon, label, onClick, class: kind = "", ...button }: Props) {
  return (
    <button
      type="button"
      class={`icon-button ${kind}`}
      aria-label={label}
      title={label}
      onClick={() => onClick()}
      {...button}
    >
      <Icon name={icon} />
    </button>
  );
}
