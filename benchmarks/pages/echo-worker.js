// Times small messages to a WebSocket echo and back, one after another.

const WARM_UP = 100;

self.onmessage = ({ data: { url, count } }) => {
  const socket = new WebSocket(url);
  const message = new Uint8Array(32);
  let echoed = -WARM_UP;
  let started = 0;
  socket.binaryType = "arraybuffer";
  socket.onopen = () => socket.send(message);
  socket.onerror = () => postMessage({ error: "The echo's socket broke" });
  socket.onmessage = () => {
    echoed += 1;
    if (echoed === 0) started = performance.now();
    if (echoed < count) return socket.send(message);
    const seconds = (performance.now() - started) / 1000;
    socket.onclose = () => postMessage({ seconds, steps: count });
    socket.close();
  };
};
