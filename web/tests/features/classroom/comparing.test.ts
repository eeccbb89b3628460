import { expect, test, vi } from "vitest";
import { withHashes } from "../../../src/features/classroom/owner/comparing.ts";
import { held } from "../../../src/projects/large.ts";
import { filesOf, projectWith } from "../../projects/sync/typist.ts";

vi.mock("../../../src/projects/large.ts", () => ({ held: vi.fn(async () => Uint8Array.of(1, 2)) }));

test("a large file that the student has not touched is as it was set, and is fetched once", async () => {
  const [large, other] = [{ sha256: "a", size: 2 }, Uint8Array.of(1, 3)];
  const copy = projectWith({ same: large, edited: large });
  const exercise = await withHashes(projectWith({ same: Uint8Array.of(1, 2), edited: other }), copy, null);
  expect(filesOf(exercise)).toEqual({ same: large, edited: other });
  expect(await withHashes(exercise, copy, copy)).toEqual(exercise);
  expect(held).toHaveBeenCalledTimes(2);
});
