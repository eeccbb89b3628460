import type { ComponentProps } from "preact";

/** A small button among a panel's tools. */
export function Chip(button: ComponentProps<"button">) {
  return <button type="button" class="stage-chip" {...button} />;
}
