// The whole of the sandboxed frame: it starts the worker and passes on the page's port. No script of a
// user's runs here, so nothing can navigate the frame or touch a document.

import type { Boot } from "../protocol.ts";

// Only a `data:` URL can start a module worker in an opaque origin. It inherits this document's CSP.
const LOADER = `
onmessage = async ({ data: boot, ports: [port] }) => {
  onmessage = null;
  try {
    const source = new Blob([boot.files["worker.js"]], { type: "text/javascript" });
    await (await import(URL.createObjectURL(source))).serve(boot, port);
  } catch (error) {
    port.postMessage({ type: "crashed", message: String(error) });
  }
};`;

function startWorker(event: MessageEvent<Boot>): void {
  const [port] = event.ports;
  if (event.source !== parent || !port) return;
  removeEventListener("message", startWorker);
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(LOADER)}`, { type: "module" });
  // A worker that nothing refers to may be collected while it waits for its script.
  addEventListener("pagehide", () => worker.terminate());
  worker.postMessage(event.data, [port]);
}

addEventListener("message", startWorker);
