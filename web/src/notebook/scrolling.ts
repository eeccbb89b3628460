// A keyboard must reach whatever scrolls, and should not have to stop at the many boxes that do not.

const watcher = new ResizeObserver((entries) => {
  const scrolls = entries.map(
    ({ target: box }) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight,
  );
  entries.forEach(({ target }, index) => {
    if (scrolls[index]) target.setAttribute("tabindex", "0");
    else target.removeAttribute("tabindex");
  });
});

/** Serves as a `ref`, or in an effect: gives the function that ends it. */
export function focusableIfScrolling(root: Element | null): () => void {
  const boxes = root ? [root, ...root.querySelectorAll(".nb-table, .katex-display, .nb-prose pre")] : [];
  for (const box of boxes) watcher.observe(box);
  return () => {
    for (const box of boxes) watcher.unobserve(box);
  };
}
