// Python's way to the packages that the page keeps. See torchyard_client/browser/kept.py.

import type { PyBuffer } from "pyodide/ffi";
import {
  bytecodeName,
  type Module,
  PACKAGE_LIMITS,
  type PackageMessage,
  wheelName,
} from "../../protocol/packages.ts";
import type { Alarms, Task } from "../alarms.ts";
import type { FileSystem } from "../files/system.ts";
import { mountMembers } from "./members.ts";

const REPORT_MS = 200;

export class Kept {
  // Out of a script's reach, and never passed to a built-in function, which a script could replace. So it cannot
  // list what other runs have installed: it gets a file only by a hash that it knows.
  readonly #files: Record<string, Blob> = Object.create(null);
  private read: string[] = [];
  private compiled: Module[] = [];
  private isReportDue = false;

  constructor(
    private readonly system: FileSystem,
    private readonly post: (message: PackageMessage, transfer?: Transferable[]) => void,
    private readonly alarms: Alarms,
  ) {}

  take(files: Record<string, Blob>): void {
    for (const name in files) this.#files[name] = files[name] as Blob;
  }

  readonly wheel = (sha256: string): Uint8Array | undefined => this.use(wheelName(sha256));

  readonly bytecode = (archive: string): Uint8Array | undefined => this.use(bytecodeName(archive));

  readonly offer = (sha256: string, wheel: PyBuffer): void => {
    const content = wheel.toJs() as Uint8Array<ArrayBuffer>;
    if (content.length > PACKAGE_LIMITS.wheelBytes) return;
    this.post({ type: "wheelFetched", sha256, content }, [content.buffer]);
  };

  readonly noteCompiled = (archive: string, name: string, size: number): void => {
    if (name.length > PACKAGE_LIMITS.moduleChars) return;
    this.compiled.push({ archive, name, size });
    this.reportSoon();
  };

  readonly mount = (wheel: PyBuffer, membersJson: string): void =>
    mountMembers(this.system, wheel.toJs() as Uint8Array, JSON.parse(membersJson));

  private use(name: string): Uint8Array | undefined {
    const content = contentOf(this.#files[name]);
    if (content) {
      this.read.push(name);
      this.reportSoon();
    }
    return content;
  }

  private reportSoon(): void {
    if (!this.isReportDue) this.alarms.set(this.report, REPORT_MS);
    this.isReportDue = true;
  }

  private readonly report: Task = () => {
    this.post({ type: "packagesUsed", read: this.read, compiled: this.compiled });
    [this.read, this.compiled, this.isReportDue] = [[], [], false];
    return undefined;
  };
}

/** Synchronous, as an import is. Gives nothing if the browser has lost the file. */
export function contentOf(file: Blob | undefined): Uint8Array | undefined {
  try {
    return file && new Uint8Array(new FileReaderSync().readAsArrayBuffer(file));
  } catch {
    return undefined;
  }
}
