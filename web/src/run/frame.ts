// A sandboxed frame with its worker, and the port to it.

import { serverUrl } from "../api/urls.ts";
import { randomId } from "../lib/ids.ts";
import type { Assignment } from "../protocol/sandbox.ts";
import "./frame.css";

const FIRST_WORD_TIMEOUT_MS = 20_000;

export class Frame {
  /** Also its run's id: the frame's CSP admits that run's routes and no other's. */
  readonly id = randomId();

  private readonly element = document.createElement("iframe");
  private readonly channel = new MessageChannel();
  private readonly loaded: Promise<unknown>;
  private silence: ReturnType<typeof setTimeout> | undefined;

  /** Starts to load at once, which overlaps with whatever its assignment is waiting for. */
  constructor(
    onMessage: (data: unknown) => void,
    private readonly onSilence: () => void,
  ) {
    this.channel.port1.onmessage = ({ data }) => {
      clearTimeout(this.silence);
      onMessage(data);
    };
    this.element.sandbox.value = "allow-scripts";
    this.element.src = serverUrl(`sandbox/${this.id}`);
    // Not `hidden`: Chromium lowers the priority of a process whose frames are out of sight.
    this.element.className = "sandbox";
    this.element.inert = true;
    this.loaded = new Promise((resolve) => this.element.addEventListener("load", resolve, { once: true }));
    document.body.append(this.element);
  }

  async assign(assignment: Assignment): Promise<void> {
    await this.loaded;
    if (!this.element.isConnected) return;
    // An opaque origin cannot be named, and nothing in an assignment is secret.
    this.element.contentWindow?.postMessage(assignment, "*", [this.channel.port2]);
    // A frame also reports `load` for an error page, and only its silence tells them apart.
    this.silence = setTimeout(this.onSilence, FIRST_WORD_TIMEOUT_MS);
  }

  post(message: unknown): void {
    this.channel.port1.postMessage(message);
  }

  /** Removing the frame ends its worker, whatever that is doing. */
  dispose(): void {
    clearTimeout(this.silence);
    this.channel.port1.onmessage = null;
    this.channel.port1.close();
    this.element.remove();
  }
}
