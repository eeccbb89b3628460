// The workloads of programs/workloads.py in TensorFlow.js, from native PyTorch's weights and batch.
// They use operations and `minimize` directly, which is faster than the layers' `fit`.

const CHECKED_STEPS = 20;
const READ_EVERY = 100;

const adam = () => tf.train.adam(1e-3, 0.9, 0.999, 1e-8);
const classes = (y) => tf.oneHot(y.toInt(), 10);
const convolve = (x, filter, bias) =>
  tf.maxPool(tf.conv2d(x, filter, 1, "same").add(bias).relu(), 2, 2, "valid");

// `arrange` puts PyTorch's tensors into the layouts of TensorFlow.js: inputs first, channels last.
const WORKLOADS = {
  tiny: {
    optimizer: () => tf.train.sgd(0.05),
    arrange: (x, y, [w1, b1, w2, b2]) => [x, y, w1.transpose(), b1, w2.transpose(), b2],
    loss: (x, y, [w1, b1, w2, b2]) => x.matMul(w1).add(b1).tanh().matMul(w2).add(b2).sub(y).square().mean(),
  },
  mlp: {
    optimizer: adam,
    arrange: (x, y, [w1, b1, w2, b2]) => [x, classes(y), w1.transpose(), b1, w2.transpose(), b2],
    loss: (x, y, [w1, b1, w2, b2]) =>
      tf.losses.softmaxCrossEntropy(y, x.matMul(w1).add(b1).relu().matMul(w2).add(b2)),
  },
  cnn: {
    optimizer: adam,
    arrange: (x, y, [w1, b1, w2, b2, w3, b3]) => [
      ...[x.transpose([0, 2, 3, 1]), classes(y)],
      ...[w1.transpose([2, 3, 1, 0]), b1, w2.transpose([2, 3, 1, 0]), b2],
      ...[w3.reshape([10, 32, 7, 7]).transpose([2, 3, 1, 0]).reshape([-1, 10]), b3],
    ],
    loss(x, y, [w1, b1, w2, b2, w3, b3]) {
      const features = convolve(convolve(x, w1, b1), w2, b2).reshape([x.shape[0], -1]);
      return tf.losses.softmaxCrossEntropy(y, features.matMul(w3).add(b3));
    },
  },
};

let workload;
let startingPoint;

/** Chooses the back end, and gives its full name. */
async function useBackEnd(choice) {
  tf.enableProdMode();
  const [name, threads] = choice.split("-");
  if (name === "wasm") {
    tf.wasm.setWasmPaths("/tensorflow/tfjs-backend-wasm/dist/");
    if (threads) tf.wasm.setThreadsCount(navigator.hardwareConcurrency);
    else tf.env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
  }
  if (!(await tf.setBackend(name))) throw new Error("it does not start in this browser");
  if (name === "wasm") {
    const simd = await tf.env().getAsync("WASM_HAS_SIMD_SUPPORT");
    const count = tf.wasm.getThreadsCount();
    const build = tf.env().get("WASM_HAS_MULTITHREAD_SUPPORT") ? "threaded wasm" : "wasm";
    return `${build} with ${simd ? "" : "no "}SIMD and ${count} thread${count > 1 ? "s" : ""}`;
  }
  if (name !== "webgl") return name;
  const { gl } = tf.backend().getGPGPUContext();
  const renderer = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL);
  return `webgl on ${renderer.includes("SwiftShader") ? "SwiftShader, in software" : renderer}`;
}

/** Trains for about this long after warming up. A slow back end checks fewer losses, but at least two. */
async function train(seconds) {
  const { x, y, weights } = startingPoint;
  const tensors = tf.tidy(() =>
    workload.arrange(
      tf.tensor(x),
      tf.tensor(y),
      weights.map((values) => tf.tensor(values)),
    ),
  );
  const [inputs, targets, ...initial] = tensors;
  const variables = initial.map((tensor) => tf.variable(tensor));
  const optimizer = workload.optimizer();
  const step = (keepLoss) =>
    optimizer.minimize(() => workload.loss(inputs, targets, variables), keepLoss, variables);
  async function stepAndRead() {
    const loss = step(true);
    const [value] = await loss.data();
    loss.dispose();
    return value;
  }

  const losses = [];
  let started = performance.now();
  const elapsed = () => (performance.now() - started) / 1000;
  while (losses.length === 0 || (losses.length < CHECKED_STEPS && elapsed() < seconds / 2)) {
    losses.push(await stepAndRead());
  }

  const block = Math.max(1, Math.min(READ_EVERY, Math.floor((losses.length / elapsed()) * seconds)));
  let steps = 0;
  started = performance.now();
  while (steps === 0 || elapsed() < seconds) {
    for (let i = 1; i < block; i++) step(false);
    const loss = await stepAndRead();
    if (block === 1 && losses.length < CHECKED_STEPS) losses.push(loss);
    steps += block;
  }
  const figures = { seconds: elapsed(), steps, losses };
  optimizer.dispose();
  tf.dispose([tensors, variables]);
  return figures;
}

globalThis.train = train;
globalThis.version = () => tf.version.tfjs;

globalThis.tryBackEnd = async (choice, workloadName, start, seconds) => {
  workload = WORKLOADS[workloadName];
  startingPoint = start;
  try {
    const name = await useBackEnd(choice);
    return { name, ...(await train(seconds)) };
  } catch (error) {
    return { error: error.message };
  }
};
