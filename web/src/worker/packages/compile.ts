// A worker that makes one archive's bytecode, and is then thrown away. See run/packages/compiler.ts.

import type { CompileJob, FromCompiler } from "../../protocol/packages.ts";
import type { Boot } from "../../protocol/sandbox.ts";
import { bootPython } from "../boot.ts";
import { contentOf } from "./kept.ts";

export async function compile(boot: Boot, port: MessagePort): Promise<void> {
  port.postMessage({ type: "booting" } satisfies FromCompiler);
  const { archive, modules, wheel, earlier } = await new Promise<CompileJob>((resolve) => {
    port.onmessage = ({ data }) => resolve(data);
  });
  const pyodide = await bootPython(boot);
  const content: Uint8Array<ArrayBuffer> = pyodide
    .pyimport("torchyard_client.browser.bytecode")
    .compile_archive(archive, boot.url, modules, contentOf(wheel), contentOf(earlier))
    .toJs();
  port.postMessage({ type: "bytecode", content } satisfies FromCompiler, [content.buffer]);
}
