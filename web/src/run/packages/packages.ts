// A sandbox has no HTTP cache, so the page keeps the wheels that runs fetch, and hands them to later ones.
//
// A script can send any bytes under any hash, and on plain http the page has no SHA-256 to check them with. It need
// not: it opens none of them, and every sandbox checks a wheel against the hash that the server has given it.

import {
  type KeptPackages,
  PACKAGE_LIMITS,
  type PackageMessage,
  wheelName,
} from "../../protocol/packages.ts";
import type { Boot } from "../../protocol/sandbox.ts";
import { BytecodeCompiler } from "./compiler.ts";
import { PackageStore } from "./store.ts";

export class Packages {
  private readonly store = new PackageStore();
  private readonly compiler: BytecodeCompiler;

  constructor(boot: () => Promise<Boot>) {
    this.compiler = new BytecodeCompiler(this.store, boot);
  }

  async kept(): Promise<KeptPackages> {
    await this.store.loaded;
    return { type: "kept", files: this.store.all() };
  }

  /** For one sandbox's messages. What goes beyond its limits is not kept, and the run goes on. */
  listener(): (message: PackageMessage) => void {
    let [bytes, files, modules] = [0, 0, 0];
    const read = new Set<string>();
    return (message) => {
      if (message.type === "wheelFetched") {
        bytes += message.content.length;
        files += 1;
        if (bytes <= PACKAGE_LIMITS.keptBytes && files <= PACKAGE_LIMITS.keptFiles)
          this.store.put(wheelName(message.sha256), new Blob([message.content]));
        return;
      }
      const isNews = (name: string) => this.store.get(name) && !read.has(name) && read.add(name);
      this.store.noteUse(message.read.filter(isNews));
      modules += message.compiled.length;
      if (modules <= PACKAGE_LIMITS.modules && message.compiled.length > 0)
        this.compiler.want(message.compiled);
    };
  }
}
