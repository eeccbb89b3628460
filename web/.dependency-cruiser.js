// The import rules for src/. Type-only and dynamic imports count like any other.

/** Each row imports only from the rows under it, and the parts of one row do not import each other. */
const ROWS = [
  ["app/", "embed/"],
  ["features/[^/]+/"],
  ["features/feature[.]ts$"],
  ["replay/"],
  ["editor/", "run/", "reading/"],
  ["notebook/"],
  ["projects/", "stage/", "worker/", "sandbox/"],
  ["ui/", "api/"],
  ["protocol/"],
  ["lib/"],
];

const within = (rows) => `^src/(${rows.flat().join("|")})`;

const forbidden = [
  ...ROWS.map((row, index) => ({
    name: "imports-point-down",
    from: { path: within([row]) },
    to: { path: within(ROWS.slice(0, index + 1)), pathNot: "^src/$1" },
  })),
  { name: "no-cycle", from: {}, to: { circular: true } },
  { name: "no-unresolved-import", from: {}, to: { couldNotResolve: true } },
  // A rule about modules must count their dependents, and no module has as many as this.
  {
    name: "every-folder-has-a-row",
    module: { path: "^src/", pathNot: within(ROWS), numberOfDependentsLessThan: 100 },
    from: {},
  },
];

export default {
  forbidden: forbidden.map((rule) => ({ ...rule, severity: "error" })),
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: "node_modules" },
    enhancedResolveOptions: {
      exportsFields: ["exports"],
      conditionNames: ["import", "browser", "default", "types"],
    },
  },
};
