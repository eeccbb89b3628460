// Large files at a save, against a server that is only its answers.

import { beforeEach, expect, test, vi } from "vitest";
import { request, ServerError } from "../../../src/api/client.ts";
import { uploadFile } from "../../../src/projects/large.ts";
import type { Project } from "../../../src/projects/project.ts";
import { type Entry, newEntry } from "../../../src/projects/sync/entry.ts";
import { exchange, type Update } from "../../../src/projects/sync/exchange.ts";
import { lossNews } from "../../../src/projects/sync/news.ts";
import { RemoteProject } from "../../../src/projects/sync/remote.ts";
import { MAX_SMALL_FILE_BYTES } from "../../../src/protocol/limits.ts";
import { projectWith } from "./typist.ts";

vi.hoisted(() => vi.stubGlobal("document", { querySelector: () => null }));
vi.mock("../../../src/api/token.ts", () => ({}));
vi.mock("../../../src/api/urls.ts", () => ({}));
vi.mock("../../../src/api/client.ts", async (real) => ({ ...(await real<object>()), request: vi.fn() }));
vi.mock("../../../src/projects/large.ts", () => ({ uploadFile: vi.fn() }));

const DATA = { sha256: "data", size: MAX_SMALL_FILE_BYTES + 1 };
const MAIN = { path: "main.py", text: "pass" };
const HEAD = {
  ...projectWith({}),
  revision: "r",
  saved: 1,
  writer: "other",
  sequence: 2,
  files: [
    { path: "main.py", sha256: "main", size: 4 },
    { path: "data.bin", ...DATA },
  ],
};
const ANSWERS: Record<string, unknown> = {
  "projects/lab": HEAD,
  "projects/lab/contents": { contents: { main: "pass" } },
};

const refusal = (type: string, hashes?: string[]) => new ServerError("server", type, 409, { type, hashes });
const holding = () => projectWith({ "main.py": "pass", "data.bin": new Uint8Array(DATA.size) });

/** Gives the files of each save that is sent, and what the user is told. The first save may be refused. */
async function save(project: Project, refused?: ServerError) {
  const [saves, news]: [{ path: string }[][], unknown[]] = [[], []];
  vi.mocked(request).mockImplementation(async (path, init) => {
    const isSave = init?.method === "PUT";
    if (isSave && saves.push(JSON.parse(String(init.body)).files) === 1 && refused) throw refused;
    return Response.json(ANSWERS[path] ?? []);
  });
  let entry: Entry | undefined = newEntry(project, Date.now());
  const update: Update = async (change) => {
    const changed = change(entry);
    news.push(...(changed.clashes ?? []));
    entry = changed.entry;
    return entry;
  };
  const onLost = (paths: string[]) => news.push(lossNews(paths));
  await exchange({ update, remote: new RemoteProject("lab"), onLost }, false);
  return { saves, news };
}

beforeEach(() => void vi.mocked(uploadFile).mockReset().mockResolvedValue(DATA));

test("held bytes over 2 MiB are uploaded, and the save names their hash", async () => {
  const { saves } = await save(holding());
  expect(saves).toEqual([[MAIN, { path: "data.bin", sha256: "data" }]]);
  expect(vi.mocked(uploadFile).mock.calls.map(([id, path, { size }]) => [id, path, size])).toEqual([
    ["lab", "data.bin", DATA.size],
  ]);
});

test("held bytes that the server has lost are uploaded again", async () => {
  const { saves, news } = await save(holding(), refusal("missing-files", ["data"]));
  expect([saves.length, news, vi.mocked(uploadFile).mock.calls.length]).toEqual([2, [], 2]);
});

test("a large file that nobody holds is named to the user, and the rest is saved", async () => {
  const project = projectWith({ "main.py": "pass", "new.py": "", "model.pt": { ...DATA, sha256: "gone" } });
  const { saves, news } = await save(project, refusal("missing-files", ["gone"]));
  expect(news).toEqual([expect.stringContaining("The server no longer has model.pt")]);
  expect(saves[1]?.map(({ path }) => path).toSorted()).toEqual(["data.bin", "main.py", "new.py"]);
});

test("a copy that moves in from a second browser does not clash with its own large file", async () => {
  const { saves, news } = await save(holding(), refusal("conflict"));
  expect([saves.length, news]).toEqual([1, []]);
});
