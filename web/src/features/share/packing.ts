// Decides what of a project and of its latest run goes into a link.

import { gzip } from "../../lib/bytes.ts";
import { fileAt, type Project } from "../../projects/project.ts";
import { checkHasNoToken } from "../../projects/secrets.ts";
import { sizeText } from "../../protocol/limits.ts";
import type { ProjectFile } from "../../protocol/sandbox.ts";
import { MAX_UNPACKED_BYTES, readRecording } from "../../replay/read.ts";
import type { Tape } from "../../replay/recorder.ts";
import { versionOf, writeRecording } from "../../replay/write.ts";
import type { KeptRun } from "../../stage/runs/list.ts";
import type { ShareLimits } from "./links.ts";
import { described } from "./runs.ts";

/** A recording is thinned to this if it can be, so that its link plays at once. */
const WANTED_BYTES = 4 * 2 ** 20;
const THINNINGS = 6;

export type RecordingLimits = Pick<ShareLimits, "recording_bytes" | "unpacked_recording_bytes">;
export const PLAYER_LIMITS = { recording_bytes: Infinity, unpacked_recording_bytes: MAX_UNPACKED_BYTES };

/** Those of the project's files that the run wrote. */
export function outputsOf(tape: Tape | undefined, { files, entry }: Project): ProjectFile[] {
  return files.filter(({ path }) => path !== entry && tape?.written.has(path));
}

/** `edited` is whether the project differs from the one that was run. */
export async function packRecording(
  tape: Tape,
  runs: readonly KeptRun[],
  shared: Project,
  facts: { backend: string; edited: boolean },
  limits: RecordingLimits,
): Promise<{ version: number; packed: Uint8Array<ArrayBuffer> }> {
  tape.canvasWatch.check();
  const rows = described(runs);
  const written = [...tape.written].filter((path) => fileAt(shared, path));
  const mostUnpacked = Math.min(limits.unpacked_recording_bytes, MAX_UNPACKED_BYTES);
  const wanted = Math.min(limits.recording_bytes, WANTED_BYTES);
  for (let [part, tries] = [1, 0]; ; tries++) {
    const recording = { ...tape.take(part, rows), ...facts, written };
    checkHasNoToken(recording);
    const whole = writeRecording(recording);
    const packed = await gzip(whole);
    const excess = Math.max(packed.length / wanted, whole.size / mostUnpacked);
    if (excess > 1 && tries < THINNINGS) {
      part /= Math.max(2, excess);
      continue;
    }
    if (packed.length > limits.recording_bytes || whole.size > mostUnpacked) {
      throw new Error(
        `Even thinned, the recording takes ${sizeText(packed.length)}, which is too much for this server. Share the project without it.`,
      );
    }
    await readRecording(new Blob([packed])); // its maker should hear of a fault, and not its readers
    return { version: versionOf(recording), packed };
  }
}
