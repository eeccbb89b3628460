// Runs in the playground's page and works its controls. It waits on mutations, so that it costs nothing
// while a script is being timed. Times are in milliseconds, and start with the navigation.

const part = (name) => document.querySelector(`[data-testid="${name}"]`);
const state = () => part("state")?.textContent;
const printed = () => part("console")?.textContent ?? "";
const promptField = () => part("prompt");
const editor = () => document.querySelector('.cm-content[contenteditable="true"]');
const hasLoss = () => /loss +\d/.test(printed());
const nextTask = () => new Promise((resolve) => setTimeout(resolve));

/** The first true value of `condition`. Rejects if the run fails first. */
function until(condition) {
  return new Promise((resolve, reject) => {
    const observer = new MutationObserver(check);
    function check() {
      const value = condition();
      if (value) resolve(value);
      else if (state() === "failed") reject(new Error(`The run failed:\n${printed().slice(-4000)}`));
      else return;
      observer.disconnect();
    }
    observer.observe(document, { subtree: true, childList: true, characterData: true });
    check();
  });
}

const timeOf = (condition) => until(condition).then(() => performance.now());

/** The time at which the browser has next drawn the page. */
const afterPaint = () =>
  new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));

/** The time at which a notebook's first text, editor and picture have been drawn. */
async function timeOfNotebook() {
  const picture = await until(
    () => editor() && document.querySelector(".cell .katex") && part("cell-output")?.querySelector("img"),
  );
  await picture.decode();
  return afterPaint();
}

async function clearConsole() {
  part("clear-console").click();
  await until(() => printed() === "");
}

globalThis.driver = {
  async open(files) {
    await until(() => editor() && state() !== "loading");
    const chosen = new DataTransfer();
    for (const [name, text] of Object.entries(files)) chosen.items.add(new File([text], name));
    part("open-files").files = chosen.files;
    part("open-files").dispatchEvent(new Event("change", { bubbles: true }));
    await nextTask();
    await until(() => !["loading", "running"].includes(state()));
    await clearConsole();
  },

  async startPeer() {
    part("run").click();
    await until(promptField);
  },

  async ask(request) {
    await clearConsole();
    const field = await until(promptField);
    field.value = request;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    field.form.requestSubmit();
    await nextTask();
    await until(promptField);
    return /^answer (.*)$/m.exec(printed())[1];
  },

  async runToFirstLoss() {
    const clicked = performance.now();
    part("run").click();
    const milliseconds = (await timeOf(hasLoss)) - clicked;
    return { milliseconds, output: printed() };
  },

  /** The time from a press of Run until the console matches the pattern. */
  async runUntil(pattern) {
    await clearConsole();
    const clicked = performance.now();
    part("run").click();
    const printedAt = await timeOf(() => new RegExp(pattern).test(printed()));
    await until(() => state() === "finished");
    return printedAt - clicked;
  },

  /** Call as the page begins to load. Only a first visit runs by itself. */
  watchVisit(pressRun) {
    const editable = timeOf(() => editor()?.textContent);
    if (pressRun) editable.then(() => part("run").click());
    const running = timeOf(() => state() === "running");
    const times = Promise.all([editable, running, timeOf(hasLoss)]);
    driver.visit = async () => {
      const [editor, python, loss] = await times;
      return { editor, python, loss, output: printed() };
    };
  },

  /** Resolves with the time until it is shown, once it has been saved. */
  async openNotebook(text) {
    await until(() => editor() && state() !== "loading");
    const chosen = new DataTransfer();
    chosen.items.add(new File([text], "lesson.ipynb"));
    part("open-files").files = chosen.files;
    const began = await afterPaint();
    part("open-files").dispatchEvent(new Event("change", { bubbles: true }));
    const shown = await timeOfNotebook();
    await driver.saved();
    return shown - began;
  },

  /** Call as the page begins to load. */
  watchNotebook() {
    const time = timeOfNotebook();
    driver.notebookShown = () => time;
  },

  /** Each key's wait until it is drawn. It counts from when the key was due, so a busy page cannot hide. */
  async typeInNotebook(text, times) {
    editor().focus();
    const began = performance.now() + 1000;
    const keys = [...text].map(async (key, index) => {
      const due = began + times[index];
      await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
      document.execCommand("insertText", false, key);
      return (await afterPaint()) - due;
    });
    const waits = await Promise.all(keys);
    if (!editor().textContent.includes(text)) throw new Error("The cell lacks what was typed.");
    await driver.saved();
    return waits;
  },

  saved: () => until(() => part("save")?.textContent.startsWith("Saved")),

  async stop() {
    part("stop").click();
    await until(() => state() !== "running");
  },

  async frameRatesDuring(request, marginSeconds, seconds) {
    const margin = new Promise((resolve) => setTimeout(resolve, 1000 * marginSeconds));
    const [answer, rates] = await Promise.all([
      driver.ask(request),
      margin.then(() => driver.frameRates(seconds)),
    ]);
    return { ...JSON.parse(answer), ...rates };
  },

  /** Frame rates from `marginSeconds` after the lab's first loss. Only a picture of a later epoch is new. */
  async labRates(marginSeconds, seconds) {
    await until(() => editor() && state() !== "loading");
    await clearConsole();
    part("run").click();
    await until(() => printed().includes("epoch"));
    await new Promise((resolve) => setTimeout(resolve, 1000 * marginSeconds));
    const epochs = [];
    const isLater = (text) => {
      const epoch = Number(/^epoch ([\d,.]+)$/.exec(text)?.[1].replaceAll(",", ""));
      return epoch > (epochs.at(-1) ?? 0) && epochs.push(epoch) > 1;
    };
    const rates = await driver.frameRates(seconds, "fillText", isLater);
    await driver.stop();
    return { ...rates, epochs: (epochs.at(-1) - epochs[0]) / seconds, output: printed() };
  },

  /** Milliseconds from each move of the lab's scrubber until its picture is painted, and between its ordinary ones. */
  async labScrubs(marginSeconds, seconds) {
    await until(() => editor() && state() !== "loading");
    part("run").click();
    // A scrub past the last snapshot would paint nothing new.
    await until(() => part("history")?.querySelector("input").max > 12);
    await new Promise((resolve) => setTimeout(resolve, 1000 * marginSeconds));
    const context = CanvasRenderingContext2D.prototype;
    const { fillText } = context;
    let [epoch, pictures, onPicture] = ["", 0, () => {}];
    context.fillText = function (text, ...place) {
      fillText.call(this, text, ...place);
      if (!text.startsWith("epoch ") || text === epoch) return;
      [epoch, pictures] = [text, pictures + 1];
      onPicture();
    };
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    const frame = (1000 * seconds) / pictures;
    const range = part("history").querySelector("input");
    const scrubs = [];
    for (let place = 1; place <= 12; place++) {
      const started = performance.now();
      range.value = place;
      range.dispatchEvent(new Event("input"));
      await new Promise((resolve) => (onPicture = resolve));
      scrubs.push(performance.now() - started);
      await new Promise((resolve) => setTimeout(resolve, place === 1 ? 1000 : 100));
    }
    context.fillText = fillText;
    await driver.stop();
    return { frame, scrubs: scrubs.slice(1) };
  },

  /** How many frames the browser shows a second, and how many of them have a new picture. */
  async frameRates(seconds, method = "clearRect", isNew = () => true) {
    const context = CanvasRenderingContext2D.prototype;
    const original = context[method];
    let hasPicture = false;
    context[method] = function (...given) {
      if (isNew(...given)) hasPicture = true;
      original.apply(this, given);
    };
    const nextFrame = () => new Promise(requestAnimationFrame);
    const started = await nextFrame();
    let [now, frames, pictures] = [started, 0, 0];
    while (now - started < 1000 * seconds) {
      hasPicture = false;
      now = await nextFrame();
      frames += 1;
      pictures += hasPicture;
    }
    context[method] = original;
    const taken = (now - started) / 1000;
    return { frames: frames / taken, pictures: pictures / taken };
  },
};
