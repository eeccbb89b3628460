export function ProgressBar({ label, fraction }: { label: string; fraction: number | null }) {
  return (
    <div class="progress">
      <span class="clipped">{label}</span>
      <progress key={fraction === null} aria-label={label} value={fraction ?? undefined} />
    </div>
  );
}
