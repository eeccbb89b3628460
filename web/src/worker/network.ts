// Moves frames between Python and the run's routes. Both transports go through one buffer in Python's
// memory, so that only numbers cross the language boundary and no proxy is made for a message.
// A socket that drops is replaced from here, so that a run also survives while its Python is idle.

import type { PyBuffer } from "pyodide/ffi";
import { keepTrying, SleepWatch, seemsRefused } from "./retries.ts";
import type { Waiter } from "./waiting.ts";

// torchyard_client/browser/network.py reads the same numbers.
const NOTHING_YET = -1;
const BROKEN = -2;
const REOPENED = -3;
const REFUSED = -4;

// As in torchyard/wire/frames.py.
const HEADER_BYTES = 17;
const LOST_FRAME = 1;
const RESUME_PROTOCOL = "resume";

const OPEN_TIMEOUT_MS = 10_000;
const POST_TIMEOUT_MS = 45_000;
const HEARTBEAT_MS = 5_000;
const SILENT_BEATS = 2;
/** Any code but 1000 and 1001 tells the server that we mean to come back. */
const DROPPING = 4000;
const SERVER_GONE = "The connection to the server was lost.";

export class Network {
  /** The HTTP status of the last `post`. */
  status = 0;
  /** Hears that the run is over, even while Python is not reading. Needs the socket. */
  onEnded: (reason: string) => void = () => {};
  /** Hears when the server has been out of reach for a while, and when it is back. */
  onOutage: (isDown: boolean) => void = () => {};
  /** The socket that Python knows of. A newer one carries nothing until Python has taken it from `arrived`. */
  private socket: WebSocket | undefined;
  private closed = false;
  private readonly arrived: (ArrayBuffer | WebSocket)[] = [];
  private missedBeats = 0;
  private toleratedBeats = 4;
  private postTimeoutMs = POST_TIMEOUT_MS;
  private readonly sleeps = new SleepWatch();
  private view = new Uint8Array();

  constructor(
    private readonly runUrl: string,
    private readonly buffer: PyBuffer,
    private readonly waiter: Waiter,
  ) {}

  /** Says whether the socket opened. Where a proxy refuses WebSockets, plain requests may still pass. */
  async open(protocols: string[]): Promise<boolean> {
    this.socket = await this.connect(protocols);
    if (this.socket) void this.keepOpen(this.socket, [...protocols, RESUME_PROTOCOL]);
    return this.socket !== undefined;
  }

  /** Sends the buffer's first bytes. */
  readonly send = (size: number): void => {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(this.bytes().subarray(0, size));
  };

  /** Puts the next frame in the buffer, and gives its size. */
  readonly take = (): number => {
    const next = this.arrived.shift();
    if (next === undefined) return this.closed ? BROKEN : NOTHING_YET;
    if (next instanceof ArrayBuffer) return this.fill(next);
    this.socket = next;
    return REOPENED;
  };

  /** Posts the buffer's first bytes and blocks. Puts the answer in the buffer, and gives its size. */
  readonly post = (size: number): number => {
    const request = new XMLHttpRequest();
    const triedAt = performance.now();
    try {
      request.open("POST", `${this.runUrl}/exchange`, false);
      request.responseType = "arraybuffer";
      request.timeout = this.postTimeoutMs; // after a sleep, the old connection may never answer
      request.send(this.bytes().slice(0, size));
    } catch (error) {
      if ((error as Error).name === "TimeoutError") this.postTimeoutMs += POST_TIMEOUT_MS; // or it is that slow
      return seemsRefused(this.runUrl, triedAt) ? REFUSED : BROKEN;
    }
    this.status = request.status;
    return this.fill(request.response ?? new ArrayBuffer(0));
  };

  private connect(protocols: string[]): Promise<WebSocket | undefined> {
    const socket = new WebSocket(`${this.runUrl.replace(/^http/, "ws")}/socket`, protocols);
    socket.binaryType = "arraybuffer";
    return new Promise((resolve) => {
      const timer = setTimeout(() => socket.close(), OPEN_TIMEOUT_MS);
      socket.onclose = () => resolve(undefined);
      socket.onopen = () => {
        clearTimeout(timer);
        resolve(socket);
      };
    });
  }

  private async keepOpen(first: WebSocket, protocols: string[]): Promise<void> {
    let reason: string | undefined;
    for (let socket: WebSocket | undefined = first; socket; ) {
      reason = await this.listen(socket);
      socket = reason === undefined ? await this.reconnect(protocols) : undefined;
      if (socket) this.arrived.push(socket);
      else this.closed = true;
      this.waiter.wake();
    }
    this.onEnded(reason ?? SERVER_GONE);
  }

  /** Takes in frames until the socket drops. Gives the server's reason, if it ended the run. */
  private listen(socket: WebSocket): Promise<string | undefined> {
    let latest = new ArrayBuffer(0);
    this.missedBeats = 0;
    socket.onmessage = ({ data }) => {
      latest = data;
      this.missedBeats = 0;
      this.arrived.push(data);
      this.waiter.wake();
    };
    return new Promise((resolve) => {
      const leave = () => {
        clearInterval(watch);
        socket.onmessage = socket.onclose = null;
        const frame = new Uint8Array(latest);
        resolve(frame[0] === LOST_FRAME ? new TextDecoder().decode(frame.subarray(HEADER_BYTES)) : undefined);
      };
      // The server sends a frame at every beat. Without them the path is dead, or slow enough to need more time.
      // After a sleep it is most likely dead.
      const watch = setInterval(() => {
        if (this.sleeps.look()) this.missedBeats = this.toleratedBeats - 2;
        if (++this.missedBeats <= this.toleratedBeats) return;
        if (!this.sleeps.hasJustWoken()) this.toleratedBeats *= 2;
        socket.close(DROPPING);
        leave();
      }, HEARTBEAT_MS);
      socket.onclose = leave;
    });
  }

  private async reconnect(protocols: string[]): Promise<WebSocket | undefined> {
    const socket = await keepTrying(() => this.connect(protocols), {
      url: this.runUrl,
      sleeps: this.sleeps,
      wasSilent: this.missedBeats > SILENT_BEATS,
      onNoticed: () => this.onOutage(true),
    });
    this.onOutage(false);
    return socket;
  }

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
