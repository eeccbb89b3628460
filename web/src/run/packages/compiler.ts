// Has bytecode made for the modules that runs had to compile. This is the only code that accepts any.
//
// Each job gets a fresh sandbox, which never has a script or a ticket. It checks the wheel against its hash before
// it opens it, and runs nothing in it. So a run decides only which modules are compiled, and even a wheel that
// broke Python's compiler could spoil no bytecode but its own.

import {
  bytecodeName,
  type CompileJob,
  type FromCompiler,
  type Module,
  PACKAGE_LIMITS,
  RUNTIME_ARCHIVE,
  wheelName,
} from "../../protocol/packages.ts";
import type { Boot } from "../../protocol/sandbox.ts";
import { Frame } from "../frame.ts";
import type { PackageStore } from "./store.ts";

/** Less source than this compiles in a few hundredths of a second, which is not worth a sandbox's boot. */
const LEAST_BYTES = 150_000;
/** An import brings its modules in a burst, and a run's first steps need the cores more. */
const SETTLE_MS = 1500;

export class BytecodeCompiler {
  /** By archive, the sizes of its modules that lack bytecode. */
  private readonly wanted = new Map<string, Map<string, number>>();
  private isWorking = false;

  constructor(
    private readonly store: PackageStore,
    private readonly boot: () => Promise<Boot>,
  ) {}

  want(modules: readonly Module[]): void {
    for (const { archive, name, size } of modules) {
      if (archive !== RUNTIME_ARCHIVE && !this.store.get(wheelName(archive))) continue;
      const sizes = this.wanted.get(archive) ?? new Map<string, number>();
      if (sizes.size < PACKAGE_LIMITS.modules) this.wanted.set(archive, sizes.set(name, size));
    }
    if (this.isWorking || this.mostWanted() === undefined) return;
    this.isWorking = true;
    setTimeout(() => this.work().finally(() => (this.isWorking = false)), SETTLE_MS);
  }

  private async work(): Promise<void> {
    const timeIsUp = AbortSignal.timeout(PACKAGE_LIMITS.compileSeconds * 1000);
    const boot = await this.boot().catch(() => undefined);
    for (let archive = this.mostWanted(); boot && archive && !timeIsUp.aborted; archive = this.mostWanted()) {
      const modules = [...(this.wanted.get(archive)?.keys() ?? [])];
      this.wanted.delete(archive);
      const [wheel, earlier] = [wheelName(archive), bytecodeName(archive)].map((name) =>
        this.store.get(name),
      );
      const bytecode = await compile(boot, { archive, modules, wheel, earlier }, timeIsUp);
      if (bytecode) this.store.put(bytecodeName(archive), bytecode);
    }
    if (timeIsUp.aborted) this.wanted.clear();
  }

  private mostWanted(): string | undefined {
    let [chosen, most]: [string | undefined, number] = [undefined, LEAST_BYTES];
    for (const [archive, sizes] of this.wanted) {
      const bytes = [...sizes.values()].reduce((total, size) => total + size, 0);
      if (bytes >= most) [chosen, most] = [archive, bytes];
    }
    return chosen;
  }
}

/** Gives nothing if the job fails. Runs then go on compiling those modules themselves. */
function compile(boot: Boot, job: CompileJob, timeIsUp: AbortSignal): Promise<Blob | undefined> {
  return new Promise((resolve) => {
    const finish = (bytecode?: Blob) => {
      frame.dispose();
      resolve(bytecode);
    };
    const frame = new Frame((data) => {
      const message = data as FromCompiler;
      if (message.type === "bytecode") finish(new Blob([message.content]));
      if (message.type === "crashed") {
        console.warn(`No bytecode was made for ${job.archive}: ${message.message}`);
        finish();
      }
    }, finish);
    timeIsUp.addEventListener("abort", () => finish());
    void frame.assign({ task: "compile", boot });
    frame.post(job);
  });
}
