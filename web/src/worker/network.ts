// Moves frames between Python and the run's routes. Both transports go through one buffer in Python's
// memory, so that only numbers cross the language boundary and no proxy is made for a message.

import type { PyBuffer } from "pyodide/ffi";
import type { Waiter } from "./waiting.ts";

// torchyard_client/browser/network.py reads the same numbers.
const NOTHING_YET = -1;
const BROKEN = -2;

const OPEN_TIMEOUT_MS = 10_000;

export class Network {
  /** The HTTP status of the last `post`. */
  status = 0;
  private socket: WebSocket | undefined;
  private closed = false;
  private readonly arrived: ArrayBuffer[] = [];
  private view = new Uint8Array();

  constructor(
    private readonly runUrl: string,
    private readonly buffer: PyBuffer,
    private readonly waiter: Waiter,
  ) {}

  /** Says whether the socket opened. Where a proxy refuses WebSockets, plain requests may still pass. */
  open(protocols: string[]): Promise<boolean> {
    const socket = new WebSocket(`${this.runUrl.replace(/^http/, "ws")}/socket`, protocols);
    this.socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      this.arrived.push(data);
      this.waiter.wake();
    };
    return new Promise((resolve) => {
      const timer = setTimeout(() => socket.close(), OPEN_TIMEOUT_MS);
      socket.onopen = () => {
        clearTimeout(timer);
        resolve(true);
      };
      socket.onclose = () => {
        this.closed = true;
        this.waiter.wake();
        resolve(false);
      };
    });
  }

  /** Sends the buffer's first bytes. */
  readonly send = (size: number): void => {
    if (!this.closed) this.socket?.send(this.bytes().subarray(0, size));
  };

  /** Puts the next frame in the buffer, and gives its size. */
  readonly take = (): number => {
    const frame = this.arrived.shift();
    if (frame) return this.fill(frame);
    return this.closed ? BROKEN : NOTHING_YET;
  };

  /** Posts the buffer's first bytes and blocks. Puts the answer in the buffer, and gives its size. */
  readonly post = (size: number): number => {
    const request = new XMLHttpRequest();
    try {
      request.open("POST", `${this.runUrl}/exchange`, false);
      request.responseType = "arraybuffer";
      request.send(this.bytes().slice(0, size));
    } catch {
      return BROKEN;
    }
    this.status = request.status;
    return this.fill(request.response ?? new ArrayBuffer(0));
  };

  private fill(frame: ArrayBuffer): number {
    if (frame.byteLength > this.bytes().length) return BROKEN;
    this.bytes().set(new Uint8Array(frame));
    return frame.byteLength;
  }

  private bytes(): Uint8Array<ArrayBuffer> {
    // A view empties when WebAssembly's memory grows. Python keeps the buffer itself in place.
    if (this.view.length === 0) {
      const pinned = this.buffer.getBuffer("u8");
      this.view = pinned.data as Uint8Array<ArrayBuffer>;
      pinned.release();
    }
    return this.view;
  }
}
