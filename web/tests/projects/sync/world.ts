// A server with one project, computers that cache it, and a network that delays, reorders and loses.

import type { Project } from "../../../src/projects/project.ts";
import { type Entry, edited, type Snapshot } from "../../../src/projects/sync/entry.ts";
import { exchange, type Remote, type Update } from "../../../src/projects/sync/exchange.ts";
import type { Chance } from "../../chance.ts";

type Version = Snapshot & { number: number };

/** Follows the rules of server/torchyard/projects. */
export class Server {
  /** Newest first. */
  history: Version[] = [];
  isDeleted = false;
  time = 0;

  get project(): Project {
    return (this.history[0] as Version).project;
  }

  save({ project, base, writer, sequence }: Entry): Snapshot | "conflict" {
    const [head] = this.history;
    const follows = writer === head?.writer ? sequence > head.sequence : base?.revision === head?.revision;
    if (head && !follows) return "conflict";
    if (writer === head?.writer && head.number > 1 && this.time % 3 > 0) this.history.shift();
    const saved = ++this.time;
    const snapshot = { revision: `r${saved}`, saved, writer, sequence, project, hashes: new Map() };
    this.history.unshift({ ...snapshot, number: (this.history[0]?.number ?? 0) + 1 });
    this.isDeleted = false;
    return snapshot;
  }
}

export class Network {
  loss = 0;
  /** A request does not outlive the server that it was sent to. */
  restarts = 0;
  private readonly underway: (() => void)[] = [];

  constructor(private readonly chance: Chance) {}

  /** A request that its sender has given up on may still arrive. */
  ask<Answer>(serve: () => Answer): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const isLost = () => this.chance.fraction() < this.loss;
      const fail = () => reject(new Error("No answer."));
      if (isLost()) fail();
      if (isLost()) return fail();
      const { restarts } = this;
      this.underway.push(() => {
        if (restarts !== this.restarts) return fail();
        const answer = serve();
        this.underway.push(isLost() ? fail : () => resolve(answer));
      });
    });
  }

  /** Delivers one message, and says whether there was any. */
  async step(): Promise<boolean> {
    await new Promise((done) => setImmediate(done));
    const [deliver] = this.underway.splice(this.chance.below(this.underway.length), 1);
    deliver?.();
    return deliver !== undefined;
  }

  async drain(): Promise<void> {
    while (await this.step());
  }
}

export class Computer {
  entry: Entry | undefined;
  clashes = 0;

  constructor(
    private readonly server: Server,
    private readonly network: Network,
  ) {}

  get project(): Project {
    return (this.entry as Entry).project;
  }

  write(project: Project, at = this.server.time * 1000): void {
    this.entry = edited(this.entry, { seen: this.entry?.project, project, at }).entry;
  }

  /** As a closing page saves: under the odd sequence, and with nobody to hear the answer. */
  part(): void {
    const { entry } = this;
    if (entry)
      this.network.ask(() => this.server.save({ ...entry, sequence: entry.sequence + 1 })).catch(() => {});
  }

  /** Several may be under way at once, as from several tabs. */
  begin(wantsNews: boolean): void {
    const { server, network } = this;
    const remote: Remote = {
      head: () => network.ask(() => server.history[0] ?? (server.isDeleted ? "deleted" : "absent")),
      version: (number) =>
        network.ask(() => server.history.find((each) => each.number === number) ?? "changed"),
      async *versions() {
        yield* await network.ask(() => [...server.history]);
      },
      save: (entry) => network.ask(() => server.save(entry)),
    };
    const update: Update = async (change) => {
      const { entry, clashes = [] } = change(this.entry);
      this.entry = entry;
      this.clashes += clashes.length;
      return entry;
    };
    exchange({ update, remote, onLost() {} }, wantsNews).catch(() => {});
  }

  async sync(): Promise<void> {
    this.begin(true);
    await this.network.drain();
  }
}
