// The worker: boots Python ahead of time, runs one script, and is then thrown away. Or it makes a snapshot.

import type { PyodideAPI } from "pyodide";
import type { PyCallable } from "pyodide/ffi";
import type { Boot, Ended, FromSandbox, FromSnapshotMaker, Start, ToSandbox } from "../protocol.ts";
import { Alarms } from "./alarms.ts";
import { bootPython, makeSnapshot } from "./boot.ts";
import { Display } from "./display.ts";
import { Network } from "./network.ts";
import { OutputBuffer } from "./output.ts";
import { Page } from "./page.ts";
import { canSuspend, Waiter } from "./waiting.ts";

const WORKSPACE = "/workspace";

export async function snapshot(boot: Boot, port: MessagePort): Promise<void> {
  port.postMessage({ type: "booting" } satisfies FromSnapshotMaker);
  const memory = await makeSnapshot(boot);
  port.postMessage({ type: "snapshot", memory } satisfies FromSnapshotMaker, [memory]);
}

/** Rejects if Python itself breaks down. A script's own errors are part of its ending. */
export async function run(boot: Boot, port: MessagePort): Promise<void> {
  const post = (message: FromSandbox, transfer: Transferable[] = []) => port.postMessage(message, transfer);
  post({ type: "booting" });
  const pyodide = await bootPython(boot);
  const python = pyodide.pyimport("torchyard_client.browser.script");

  const waiter = new Waiter();
  const alarms = new Alarms(pyodide);
  const display = new Display(post, alarms, python.flush_screen, python.FLUSH_SIGNAL);
  const output = new OutputBuffer(post, alarms);
  const page = new Page(post, output.flush);
  pyodide.setStdout(output.writer("stdout"));
  pyodide.setStderr(output.writer("stderr"));

  const start = await new Promise<Start>((resolve) => {
    port.onmessage = ({ data }: MessageEvent<ToSandbox>) => {
      if (data.type === "start") resolve(data);
      else {
        if (data.type === "typed") page.typed(data.line);
        else display.receive(data.input);
        waiter.wake();
      }
    };
    post({ type: "ready" });
  });

  writeFiles(pyodide, start);
  display.open(start.stage);
  const network = new Network(start.runUrl, python.frame_buffer, waiter);
  const hasSocket = canSuspend && (await network.open(python.subprotocols(start.ticket).toJs()));
  const script = python.Script(
    start.entry,
    start.runUrl,
    start.ticket,
    start.signatures ?? undefined,
    `${boot.url}packages/`,
    page,
    waiter,
    display,
    network,
    canSuspend,
    hasSocket,
  );
  try {
    await runSteps(script.step, waiter, display);
  } finally {
    output.flush();
  }
  post(JSON.parse(script.ending) as Ended);
}

function writeFiles(pyodide: PyodideAPI, { files }: Start): void {
  for (const { path, content } of files) {
    const target = `${WORKSPACE}/${path}`;
    pyodide.FS.mkdirTree(target.slice(0, target.lastIndexOf("/")));
    pyodide.FS.writeFile(target, content);
  }
  pyodide.FS.chdir(WORKSPACE);
}

/** Frames are paced by the worker's own timers, which keep their rate in a hidden tab. */
async function runSteps(step: PyCallable, waiter: Waiter, display: Display): Promise<void> {
  for (;;) {
    const seconds: number | undefined = canSuspend ? await step.callPromising() : step();
    if (seconds === undefined) return;
    await waiter.pause(seconds * 1000);
    while (display.isBehind()) await waiter;
  }
}
