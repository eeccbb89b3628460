import { defineConfig } from "vitest/config";

// The time limit is for the tests of a million points, on a busy machine.
export default defineConfig({ test: { include: ["tests/**/*.test.ts"], testTimeout: 60_000 } });
