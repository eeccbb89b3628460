// Has a snapshot made. This is the only code that accepts one, and its frame is never given a script, a ticket
// or signatures: so nothing that a script does can become part of a later run's Python.

import { build } from "../api/client.ts";
import type { Boot, FromSnapshotMaker } from "../protocol/sandbox.ts";
import { Frame } from "./frame.ts";

/** Python's memory holds what it found out about the browser, its language and its time zone. */
export function snapshotKey(): string {
  const year = new Date().getFullYear();
  const offsets = [0, 6].map((month) => new Date(year, month).getTimezoneOffset());
  return JSON.stringify([build, navigator.userAgent, navigator.language, offsets]);
}

/** Gives null if this browser cannot make one. */
export async function makeSnapshot(boot: Boot): Promise<Blob | null> {
  return new Promise((resolve) => {
    const finish = (snapshot: Blob | null) => {
      frame.dispose();
      resolve(snapshot);
    };
    const frame = new Frame(
      (data) => {
        const message = data as FromSnapshotMaker;
        if (message.type === "snapshot") finish(new Blob([message.memory]));
        if (message.type === "crashed") {
          console.warn(`Python will boot without a snapshot: ${message.message}`);
          finish(null);
        }
      },
      () => finish(null),
    );
    void frame.assign({ task: "snapshot", boot });
  });
}
