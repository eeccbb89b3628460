// What is kept of a `style` attribute: colours, type and sizes. Nothing that fetches, moves or covers.

const SIDES = ["top", "right", "bottom", "left"];
const PROPERTIES = new Set([
  ...["color", "background-color", "display", "float", "clear", "vertical-align", "text-align"],
  ...["font-size", "font-style", "font-weight", "font-family", "line-height", "text-decoration-line"],
  ...["width", "height", "max-width", "max-height", "white-space-collapse", "text-wrap-mode"],
  ...["flex-direction", "flex-wrap", "justify-content", "align-items", "row-gap", "column-gap"],
  ...["top-left", "top-right", "bottom-left", "bottom-right"].map((corner) => `border-${corner}-radius`),
  ...SIDES.flatMap((side) => [`margin-${side}`, `padding-${side}`]),
  ...SIDES.flatMap((side) => ["width", "style", "color"].map((part) => `border-${side}-${part}`)),
]);

/** Words, a colour, or a length that is not negative and has at most four digits. */
const PLAIN_VALUE =
  /^([a-z"][a-z\d", -]*|rgba?\([\d., ]+\)|\d{1,4}(\.\d+)?(px|pt|%)?|\d\d?(\.\d+)?(r?em|ex|ch|cm))$/i;

/** Call it on a parent before its children. */
export function restyle(element: HTMLElement): void {
  const { style } = element;
  if (element.localName === "font") style.color ||= element.getAttribute("color") ?? "";
  const kept = [...style]
    .map((name) => [name, style.getPropertyValue(name)] as const)
    .filter(([name, value]) => PROPERTIES.has(name) && PLAIN_VALUE.test(value));
  element.removeAttribute("style");
  for (const [name, value] of kept) style.setProperty(name, value);

  // Authors choose colours for a white page. They must be readable on a dark one too.
  const { color, backgroundColor } = style;
  if (backgroundColor && !/^(rgba|transparent|initial|inherit|unset)/.test(backgroundColor)) {
    element.className ||= "nb-painted";
    style.color ||= `oklch(from ${backgroundColor} clamp(0.2, (0.6 - l) * 1000, 1) 0 0)`;
  } else if (color && !element.closest(".nb-painted")) {
    style.color = `light-dark(${color}, oklch(from ${color} max(l, 0.75) c h))`;
  }
}
