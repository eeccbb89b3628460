// The packages that the page keeps for later runs, and what sandboxes say about them.

import * as v from "valibot";
import { bytes, list, type Of, text } from "./schema.ts";

const MB = 2 ** 20;

export const PACKAGE_LIMITS = {
  /** All that the page keeps. It takes no more than that from one run, either. */
  keptBytes: 512 * MB,
  keptFiles: 1000,
  /** As on the server. */
  wheelBytes: 256 * MB,
  /** Of one run, whose bytecode is then made. */
  modules: 20_000,
  moduleChars: 300,
  compileSeconds: 180,
} as const;

/** In place of a wheel's SHA-256, for the sources that come with Python and the client. */
export const RUNTIME_ARCHIVE = "runtime";

/** An archive has up to two kept files. */
export const wheelName = (archive: string) => `${archive}.whl`;
export const bytecodeName = (archive: string) => `${archive}.pyc`;

/** By name. None is taken on trust: torchyard_client/browser/kept.py checks each before it uses it. */
export interface KeptPackages {
  type: "kept";
  files: Record<string, Blob>;
}

const sha256 = v.pipe(v.string("hash"), v.regex(/^[0-9a-f]{64}$/, "hash"));
const archive = v.union([sha256, v.literal(RUNTIME_ARCHIVE)], "hash");

/** A wheel that the run had to fetch. */
export const WheelFetched = v.object({
  type: v.literal("wheelFetched"),
  sha256,
  content: bytes(PACKAGE_LIMITS.wheelBytes, "wheel"),
});

const Module = v.object({
  archive,
  name: text(PACKAGE_LIMITS.moduleChars),
  size: v.pipe(v.number(), v.safeInteger(), v.minValue(0)),
});

/** The kept files that the run has read, and the modules that it had to compile. It never sends their bytecode. */
export const PackagesUsed = v.object({
  type: v.literal("packagesUsed"),
  read: list(text(100), PACKAGE_LIMITS.keptFiles),
  compiled: list(Module, PACKAGE_LIMITS.modules),
});

export type Module = Of<typeof Module>;
export type PackageMessage = Of<typeof WheelFetched> | Of<typeof PackagesUsed>;

/** All that a compiling sandbox is given, after its assignment. */
export interface CompileJob {
  archive: string;
  modules: string[];
  wheel: Blob | undefined;
  /** The archive's bytecode so far, which the new file takes in. */
  earlier: Blob | undefined;
}

export type FromCompiler =
  | { type: "booting" }
  | { type: "bytecode"; content: Uint8Array<ArrayBuffer> }
  | { type: "crashed"; message: string };
