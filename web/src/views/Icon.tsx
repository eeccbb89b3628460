const PATHS = {
  play: "M5 3.2v9.6L13 8z",
  stop: "M4.5 4.5h7v7h-7z",
  chevron: "m4.5 6.5 3.5 3.5 3.5-3.5",
  plus: "M8 3.5v9M3.5 8h9",
  close: "m4.5 4.5 7 7m0-7-7 7",
  folder: "M2 4.5a1 1 0 0 1 1-1h3l1.5 1.7H13a1 1 0 0 1 1 1v5.8a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1z",
  chart: "M2.5 2.5v11h11M5 4.5c1 4.5 3 6 8 6.3",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
