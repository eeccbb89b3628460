// One sandboxed frame with its worker. It boots before it is needed, serves one run, and is thrown away.

import type { Boot, RunMessage, ToSandbox } from "../protocol.ts";
import { messageOf, randomId } from "../util.ts";
import { RateLimit, validate } from "./validate.ts";

const FIRST_WORD_TIMEOUT_MS = 20_000;

export class Sandbox {
  /** Also its run's id: the frame's CSP admits that run's routes and no other's. */
  readonly id = randomId();
  /** Resolves when torch is imported. */
  readonly ready: Promise<void>;
  /** Resolves with the reason if the sandbox breaks down or breaks the rules. It is then already disposed of. */
  readonly broken: Promise<string>;
  onMessage: (message: RunMessage) => void = () => {};

  private readonly frame = document.createElement("iframe");
  private readonly channel = new MessageChannel();
  private readonly rate = new RateLimit();
  private silence: ReturnType<typeof setTimeout> | undefined;
  private markReady = () => {};
  private markBroken = (_reason: string) => {};

  constructor(boot: Boot) {
    this.ready = new Promise((resolve) => {
      this.markReady = resolve;
    });
    this.broken = new Promise((resolve) => {
      this.markBroken = resolve;
    });
    this.channel.port1.onmessage = ({ data }) => this.receive(data);
    this.frame.sandbox.value = "allow-scripts";
    this.frame.src = `/sandbox/${this.id}`;
    // Not `hidden`: Chromium lowers the priority of a process whose frames are out of sight.
    this.frame.className = "sandbox";
    this.frame.inert = true;
    this.frame.addEventListener("load", () => this.handOver(boot), { once: true });
    document.body.append(this.frame);
  }

  post(message: ToSandbox): void {
    this.channel.port1.postMessage(message);
  }

  /** Removing the frame ends its worker, whatever that is doing. */
  dispose(): void {
    clearTimeout(this.silence);
    this.channel.port1.onmessage = null;
    this.channel.port1.close();
    this.frame.remove();
  }

  private handOver(boot: Boot): void {
    // An opaque origin cannot be named, and nothing in `boot` is secret.
    this.frame.contentWindow?.postMessage(boot, "*", [this.channel.port2]);
    // A frame also reports `load` for an error page, and only its silence tells them apart.
    this.silence = setTimeout(() => this.fail("Python's sandbox did not load."), FIRST_WORD_TIMEOUT_MS);
  }

  private receive(data: unknown): void {
    clearTimeout(this.silence);
    try {
      this.rate.count();
      const message = validate(data);
      if (message.type === "ready") this.markReady();
      else if (message.type === "crashed") this.fail(`Python stopped working: ${message.message}`);
      else if (message.type !== "booting") this.onMessage(message);
    } catch (error) {
      this.fail(messageOf(error));
    }
  }

  private fail(reason: string): void {
    this.dispose();
    this.markBroken(reason);
  }
}
