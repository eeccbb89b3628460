import { expect, test } from "vitest";
import { BLOCK_BYTES, Body } from "../../src/worker/files/body.ts";

function randoms(seed: number): (below: number) => number {
  let state = seed;
  return (below) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
}

function resized(bytes: Uint8Array, size: number): Uint8Array {
  const copy = new Uint8Array(size);
  copy.set(bytes.subarray(0, size));
  return copy;
}

test.each([1, 2, 3])("a body and its copies hold what a plain array would (seed %i)", (seed) => {
  const random = randoms(seed);
  const place = () => Math.max(0, random(4) * BLOCK_BYTES + ([-1, 0, 1][random(5)] ?? random(BLOCK_BYTES)));
  const server = new Map<string, Uint8Array>();
  const body = new Body(({ sha256 }, index) =>
    (server.get(sha256) as Uint8Array).subarray(index * BLOCK_BYTES, (index + 1) * BLOCK_BYTES),
  );
  let plain: Uint8Array = new Uint8Array();
  let copy = { body: body.copy(), plain };
  for (let step = 1; step < 150; step++) {
    const [choice, at] = [random(10), place()];
    if (choice < 5) {
      const bytes = new Uint8Array(1 + (choice < 2 ? place() : random(99))).fill(step);
      body.write(bytes, at);
      plain = resized(plain, Math.max(plain.length, at + bytes.length));
      plain.set(bytes, at);
    } else if (choice < 7) {
      body.resize(at);
      plain = resized(plain, at);
    } else if (choice === 7) {
      server.set(`${step}`, plain.slice());
      body.become({ sha256: `${step}`, size: plain.length });
    } else if (choice === 8) copy = { body: body.copy(), plain };
    else body.detach();

    const part = new Uint8Array(place()).fill(255);
    const count = body.read(part, at);
    expect(Buffer.compare(part.subarray(0, count), plain.subarray(at, at + part.length))).toBe(0);
    expect(Buffer.compare(body.bytes(), plain)).toBe(0);
    expect(Buffer.compare(copy.body.bytes(), copy.plain)).toBe(0);
    if (body.stored) expect(Buffer.compare(server.get(body.stored.sha256) as Uint8Array, plain)).toBe(0);
  }
});
