import { Icon, type IconName } from "./Icon.tsx";

interface Props {
  icon: IconName;
  label: string;
  onClick(): void;
  class?: string;
  pressed?: boolean;
}

export function IconButton({ icon, label, onClick, class: kind = "", pressed }: Props) {
  return (
    <button
      type="button"
      class={`icon-button ${kind}`}
      aria-label={label}
      aria-pressed={pressed}
      title={label}
      onClick={() => onClick()}
    >
      <Icon name={icon} />
    </button>
  );
}
