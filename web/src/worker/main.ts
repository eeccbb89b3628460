// The worker: boots Python ahead of time, serves one run, and is then thrown away. Or it makes a snapshot,
// or bytecode.

import type { PyCallable } from "pyodide/ffi";
import type { Boot, Command, FromSandbox, FromSnapshotMaker, Start, ToSandbox } from "../protocol/sandbox.ts";
import { Alarms, type Task } from "./alarms.ts";
import { bootPython, makeSnapshot } from "./boot.ts";
import { CellBuffer } from "./cells.ts";
import { Display } from "./display.ts";
import { Files, WORKSPACE } from "./files/files.ts";
import { Voice } from "./files/voice.ts";
import { Network } from "./network.ts";
import { OutputBuffer } from "./output.ts";
import { Kept } from "./packages/kept.ts";
import { Page } from "./page.ts";
import { Threads } from "./threads.ts";
import { canSuspend, Waiter } from "./waiting.ts";

export { compile } from "./packages/compile.ts";

const LISTEN_MS = 100;

export async function snapshot(boot: Boot, port: MessagePort): Promise<void> {
  port.postMessage({ type: "booting" } satisfies FromSnapshotMaker);
  const memory = await makeSnapshot(boot);
  port.postMessage({ type: "snapshot", memory } satisfies FromSnapshotMaker, [memory]);
}

/** Rejects if Python itself breaks down. A script's own errors are part of an execution's ending. */
export async function run(boot: Boot, port: MessagePort): Promise<void> {
  const post = (message: FromSandbox, transfer: Transferable[] = []) => port.postMessage(message, transfer);
  post({ type: "booting" });
  const pyodide = await bootPython(boot);
  const python = pyodide.pyimport("torchyard_client.browser.script");

  const waiter = new Waiter();
  const alarms = new Alarms(pyodide);
  const cells = new CellBuffer((message) => port.postMessage(message), alarms);
  const show: typeof post = (message, transfer) => {
    cells.beforeStage();
    post(message, transfer);
  };
  const display = new Display(show, alarms, python.flush_screen, python.FLUSH_SIGNAL);
  const page = new Page(post, new OutputBuffer(post, alarms), cells);
  pyodide.setStdout(page.writer("stdout"));
  pyodide.setStderr(page.writer("stderr"));

  const voice = new Voice(post, (text) => page.write("stderr", text), page.showStatus);
  const heap = () => (pyodide as unknown as { _module: { HEAPU8: Uint8Array } })._module.HEAPU8;
  const kept = new Kept(pyodide.FS, post, alarms);
  const stock = python.Stock(kept, boot.url);
  let files: Files | undefined;
  const early: Command[] = [];
  let hear = (command: Command): unknown => early.push(command);

  const start = await new Promise<Start>((resolve) => {
    port.onmessage = ({ data }: MessageEvent<ToSandbox>) => {
      if (data.type === "start") {
        files = new Files(pyodide.FS, heap, voice, alarms, data);
        resolve(data);
      } else if (data.type === "kept") kept.take(data.files);
      else if (data.type === "preloadIPython") python.preload_ipython(stock);
      else if (data.type === "typed") page.typed(data.line);
      else if (data.type === "stage") {
        if (data.input.kind === "rewind") hear({ type: "rewind", request: data.input });
        else display.receive(data.input);
      } else if (data.type === "files") files?.apply(data);
      else if (data.type === "full") files?.noteFull(data.reason);
      else {
        if (data.type === "interrupt") files?.noteStop();
        hear(data);
      }
      waiter.wake();
    };
    post({ type: "ready" });
  });

  display.open(start.stage);
  const network = new Network(start.runUrl, python.frame_buffer, waiter);
  network.onEnded = (reason) => post({ type: "lost", reason });
  network.onOutage = (isDown) => post({ type: "outage", isDown });
  const hasSocket = canSuspend && (await network.open(python.subprotocols(start.ticket).toJs()));
  const { entry, args, runUrl, ticket } = start;
  const settings = { folder: WORKSPACE, entry, args, runUrl, ticket };
  let breakDown: (error: unknown) => void;
  const breakdown = new Promise<never>((_, reject) => {
    breakDown = reject;
  });
  const threads = new Threads(() => python.live_thread.callPromising().catch(breakDown));
  const script = python.Script(
    JSON.stringify({ ...settings, canSuspend, hasSocket }),
    stock,
    start.signatures ?? undefined,
    page,
    files,
    waiter,
    display,
    network,
    threads,
  );
  const { hear: tellPython, step } = script;
  hear = (command) => tellPython(JSON.stringify(command));
  early.forEach(hear);

  // Code that never waits lets no message in, so it is asked to take a breath now and then.
  const signal: number = python.LISTEN_SIGNAL;
  const listen: Task = (pythonIsBusy) => {
    alarms.set(listen, LISTEN_MS);
    return pythonIsBusy ? signal : undefined;
  };
  try {
    const steps = runSteps(step, waiter, display, (isBusy) =>
      isBusy && canSuspend ? alarms.set(listen, LISTEN_MS) : alarms.cancel(listen),
    );
    await Promise.race([steps, breakdown]);
  } finally {
    page.flushOutput();
    cells.flush();
  }
}

/** Frames are paced by the worker's own timers, which keep their rate in a hidden tab. */
async function runSteps(
  step: PyCallable,
  waiter: Waiter,
  display: Display,
  setBusy: (isBusy: boolean) => void,
): Promise<never> {
  for (;;) {
    setBusy(true);
    const seconds: number = canSuspend ? await step.callPromising() : step();
    if (seconds === Number.POSITIVE_INFINITY) {
      setBusy(false);
      await waiter;
      continue;
    }
    await waiter.pause(seconds * 1000);
    while (display.isBehind()) await waiter;
  }
}
