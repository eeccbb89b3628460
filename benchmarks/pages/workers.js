// What a worker can do in this browser without Torchyard.

function askWorker(script, message) {
  const worker = new Worker(script, { type: "module" });
  worker.postMessage(message);
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data));
    worker.onerror = (event) => reject(new Error(event.message ?? `${script} did not load`));
  }).finally(() => worker.terminate());
}

globalThis.timeEcho = (url, count) => askWorker("echo-worker.js", { url, count });

if (location.search === "?pyodide") {
  const booted = askWorker("pyodide-worker.js").then((data) => ({
    ...data,
    milliseconds: performance.now(),
  }));
  globalThis.pyodideBoot = () => booted;
}
