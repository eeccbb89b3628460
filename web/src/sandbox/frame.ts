// The whole of the sandboxed frame: it starts the worker and passes on the page's port. No script of a
// user's runs here, so nothing can navigate the frame or touch a document.

import type { Assignment } from "../protocol/sandbox.ts";

// Only a `data:` URL can start a module worker in an opaque origin. It inherits this document's CSP.
const LOADER = `
onmessage = async ({ data: { task, boot }, ports: [port] }) => {
  onmessage = null;
  try {
    const source = new Blob([boot.files["worker.js"]], { type: "text/javascript" });
    const tasks = await import(URL.createObjectURL(source));
    await tasks[task](boot, port);
  } catch (error) {
    port.postMessage({ type: "crashed", message: String(error) });
  }
};`;

const worker = new Worker(`data:text/javascript,${encodeURIComponent(LOADER)}`, { type: "module" });
// A worker that nothing refers to may be collected while it waits for its script.
addEventListener("pagehide", () => worker.terminate());

function passOn(event: MessageEvent<Assignment>): void {
  const [port] = event.ports;
  if (event.source !== parent || !port) return;
  removeEventListener("message", passOn);
  worker.postMessage(event.data, [port]);
}

addEventListener("message", passOn);
