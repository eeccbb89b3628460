export function Fault({ text }: { text: string | undefined }) {
  return text ? (
    <p class="callout danger" role="alert">
      {text}
    </p>
  ) : null;
}
