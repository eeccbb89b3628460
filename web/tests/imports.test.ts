// The import rules, tried on small trees that break them.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const inWeb = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** Each file, and the rule that it breaks, if any. */
const FILES: [path: string, source: string, rule?: string][] = [
  ["app/main.ts", 'import "../features/jobs/api.ts";'],
  ["features/jobs/api.ts", 'import "../feature.ts"; import "../../lib/base.ts";'],
  ["features/feature.ts", ""],
  ["lib/base.ts", ""],
  ["lib/upward.ts", 'import "../app/main.ts";', "imports-point-down"],
  [
    "ui/Typed.tsx",
    'import type { A } from "../app/main.ts"; export const b = <b /> as A;',
    "imports-point-down",
  ],
  ["run/lazy.ts", 'await import("../features/jobs/api.ts");', "imports-point-down"],
  ["embed/sideways.ts", 'import "../app/main.ts";', "imports-point-down"],
  ["features/new/sideways.ts", 'import "../jobs/api.ts";', "imports-point-down"],
  ["stage/one.ts", 'import "./other.ts";', "no-cycle"],
  ["stage/other.ts", 'import type { A } from "./one.ts";'],
  ["unlisted/alone.ts", "", "every-folder-has-a-row"],
];

test("upward, sideways and circular imports fail, and so does a folder without a row", {
  timeout: 60_000,
}, () => {
  const root = mkdtempSync(join(tmpdir(), "torchyard-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, source] of FILES) {
    mkdirSync(dirname(join(root, "src", path)), { recursive: true });
    writeFileSync(join(root, "src", path), source);
  }

  const options = ["src", "--config", inWeb(".dependency-cruiser.js")];
  const { status, stdout } = spawnSync(inWeb("node_modules/.bin/depcruise"), options, {
    cwd: root,
    env: { PATH: process.env.PATH, NO_COLOR: "1" },
    encoding: "utf8",
  });

  const broken = FILES.flatMap(([path, , rule]) => (rule ? `${rule}: src/${path}` : []));
  expect(stdout.match(/(?<=error )\S+: \S+/g)?.toSorted()).toEqual(broken.toSorted());
  expect(status).not.toBe(0);
});
