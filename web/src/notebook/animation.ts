// Matplotlib's `to_jshtml` is a list of pictures and a script that plays them. The script cannot run, so this does.

const FRAME = /frames\[\d+\] = "(data:image\/(?:png|jpeg|svg\+xml);base64,[^"]+)"/g;
const INTERVAL = /new Animation\(frames, img_id, slider_id, ([\d.]+)/;
const LEAST_INTERVAL_MS = 16;

/** Nothing, if `html` is not such an animation. */
export function animationIn(html: string): DocumentFragment | undefined {
  const interval = INTERVAL.exec(html)?.[1];
  const frames = interval ? [...html.matchAll(FRAME)].map(([, src = ""]) => src.replace(/\\\s+/g, "")) : [];
  if (frames.length === 0) return undefined;

  const picture = Object.assign(new Image(), { src: frames[0], alt: "An animation" });
  const button = Object.assign(document.createElement("button"), {
    className: "button small",
    textContent: "Play",
  });
  const fields = { type: "range", max: frames.length - 1, value: 0, ariaLabel: "Frame" };
  const slider = Object.assign(document.createElement("input"), fields);
  let timer: ReturnType<typeof setInterval> | undefined;

  function show(): void {
    picture.src = frames[slider.valueAsNumber] ?? "";
  }
  function step(): void {
    slider.valueAsNumber = (slider.valueAsNumber + 1) % frames.length;
    if (picture.isConnected) show();
    else toggle();
  }
  function toggle(): void {
    clearInterval(timer);
    timer = timer ? undefined : setInterval(step, Math.max(LEAST_INTERVAL_MS, Number(interval) || 0));
    button.textContent = timer ? "Pause" : "Play";
  }
  [button.onclick, slider.oninput] = [toggle, show];

  const controls = Object.assign(document.createElement("div"), { className: "nb-animation" });
  controls.append(button, slider);
  const content = new DocumentFragment();
  content.append(picture, controls);
  return content;
}
