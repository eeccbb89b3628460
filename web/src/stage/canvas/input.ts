// Turns the pointer, a finger and the keys into a script's input, in canvas units.

import type { CanvasInput } from "../../protocol/stage.ts";
import type { Painter } from "./painter.ts";

export function listenForInput(painter: Painter, send: (event: CanvasInput) => void): void {
  const { canvas } = painter;

  function sendPointer(kind: "move" | "down" | "up", event: PointerEvent): void {
    if (!event.isPrimary) return;
    const box = canvas.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * painter.width;
    const y = ((event.clientY - box.top) / box.height) * painter.height;
    send({ kind, x, y });
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    canvas.focus({ preventScroll: true });
    sendPointer("down", event);
  });
  canvas.addEventListener("pointermove", (event) => sendPointer("move", event));
  canvas.addEventListener("pointerup", (event) => sendPointer("up", event));
  canvas.addEventListener("pointercancel", () => send({ kind: "blur" }));

  canvas.addEventListener("keydown", (event) => {
    if (belongsToBrowser(event)) return;
    event.preventDefault();
    send({ kind: "keydown", key: event.key });
  });
  // Shift may be let go first, so that a key goes down as "!" and comes up as "1".
  const pressedAs = new Map<string, string>();
  canvas.addEventListener("keydown", (event) => event.repeat || pressedAs.set(event.code, event.key));
  canvas.addEventListener("keyup", (event) => {
    for (const key of new Set([event.key, pressedAs.get(event.code) ?? event.key]))
      send({ kind: "keyup", key });
  });
  canvas.addEventListener("blur", () => send({ kind: "blur" }));
}

function belongsToBrowser(event: KeyboardEvent): boolean {
  return event.ctrlKey || event.metaKey || event.key === "Tab" || /^F\d+$/.test(event.key);
}
