// Keeps the list of one opened project's runs and the store in step. Only the tab that made a run writes its
// lines, and any tab may name, tick or delete it.

import { messageOf } from "../../lib/errors.ts";
import { randomId } from "../../lib/ids.ts";
import { isOffline } from "../../projects/sync/news.ts";
import { thinned } from "../../replay/values.ts";
import { Line } from "../../stage/charts/line.ts";
import { type Code, KeptRun, type RunEdit, type RunList } from "../../stage/runs/list.ts";
import * as store from "./store.ts";

const MAX_POINTS = 500_000;
const NO_CODE: Code = { entry: "", args: [], files: [] };

const { inTurn } = store;

interface Listener {
  /** The store has changed. A run that has only grown comes with its size. */
  wrote(bytes?: number): void;
  /** For a run that was made in another browser. */
  fetch(key: store.Key): Promise<store.Content | undefined>;
  failed(text: string): void;
  /** Nothing that has failed is still amiss. */
  recovered(): void;
}

export class Shelf {
  /** There is none while the project could not be opened again. */
  place: store.Place | undefined;
  private isOpen = true;
  private readonly ids = new WeakMap<KeptRun, string>();
  /** Those that this tab made. */
  private readonly own = new WeakSet<KeptRun>();
  private readonly unsaved = new Set<KeptRun>();
  /** The ids of those that this tab has deleted, which the store may have yet. */
  private readonly deleted = new Set<string | undefined>();
  /** For each run whose lines are here or on their way, and are its latest. */
  private readonly loading = new WeakMap<KeptRun, Promise<void>>();
  /** Those whose lines could not be had. They are tried again after a refresh. */
  private readonly missed = new Set<KeptRun>();

  constructor(
    private readonly list: RunList,
    private readonly listener: Listener,
  ) {}

  /** The runs go along to another place. With `keeps` the old one has them too. */
  moveTo(place: store.Place, from = this.place, keeps = false): void {
    void this.attempt(async () => {
      if (from) await store.moveRuns(from, place, keeps);
      this.listener.wrote();
    });
    this.place = place;
    this.refresh();
    void this.save();
  }

  /** The list is another project's from now on. */
  close(): void {
    this.isOpen = false;
    void this.save();
  }

  /** Takes in what the store has, which other tabs change too. */
  refresh(): void {
    const { place, list } = this;
    if (!place) return;
    void inTurn(async () => {
      const headers = (await store.readHeaders(place))
        .map(({ header }) => header)
        .filter(({ id, isDeleted }) => !isDeleted && !this.deleted.has(id))
        .sort((one, other) => one.began - other.began);
      if (!this.isOpen || place !== this.place) return;
      for (const run of this.missed) this.loading.delete(run);
      const known = new Map(list.all.map((run) => [this.ids.get(run), run]));
      // Two tabs may have taken one number at once, and so may two computers.
      const taken = new Set(list.all.map(({ number }) => number));
      let spare = Math.max(0, ...taken, ...headers.map(({ number }) => number));
      const stored = headers.map((header) => {
        const run = known.get(header.id) ?? new KeptRun(taken.has(header.number) ? ++spare : header.number);
        taken.add(run.number);
        return this.take(header, run);
      });
      const unstored = list.all.filter((run) => !run.isStored);
      list.all = [...stored, ...unstored].sort((one, other) => one.number - other.number);
      list.announce();
    }).catch(() => {}); // a store that cannot be read has nothing, and says so when it is written to
  }

  /** How many runs only this tab has, since the store has refused them. */
  get refused(): number {
    return [...this.unsaved].filter(({ isRefused }) => isRefused).length;
  }

  noteChange(run: KeptRun): void {
    this.own.add(run);
    this.unsaved.add(run);
  }

  /** Writes the runs that have changed. One that is refused is tried again with the next. */
  async save(): Promise<void> {
    const { place } = this;
    if (!place) return;
    await inTurn(async () => {
      for (const run of [...this.unsaved]) {
        if (!this.unsaved.delete(run)) continue;
        const wasRefused = run.isRefused;
        try {
          const bytes = await this.write(place, run);
          [run.isStored, run.isRefused] = [true, false];
          this.listener.wrote(bytes);
        } catch (error) {
          this.unsaved.add(run);
          run.isRefused = true;
          if (!wasRefused) this.listener.failed(refusalOf(run, error));
        }
        if (wasRefused !== run.isRefused) this.list.announce();
        if (wasRefused) this.checkRecovery();
      }
    });
  }

  /** Frees the memory of stored runs, other than those in view. */
  release(inView: readonly (KeptRun | undefined)[]): void {
    for (const run of this.list.all) {
      if (!run.isStored || !run.lines || this.unsaved.has(run) || inView.includes(run)) continue;
      run.storedResults = run.results;
      run.lines = run.code = undefined;
      this.loading.delete(run);
    }
  }

  load(run: KeptRun): Promise<void> {
    const key = this.keyOf(run);
    if (!key || (run.lines && this.own.has(run))) return Promise.resolve();
    const loading =
      this.loading.get(run) ??
      this.contentOf(run).then(
        ({ lines }) => {
          run.lines = lines.map((stored) => lineOf(stored, run));
          if (this.missed.delete(run)) this.checkRecovery();
          this.list.announce();
        },
        (error) => {
          if (this.isOpen && !this.missed.has(run)) this.listener.failed(messageOf(error));
          this.missed.add(run);
        },
      );
    this.loading.set(run, loading);
    return loading;
  }

  async codeOf(run: KeptRun): Promise<Code> {
    return run.code ?? (await this.contentOf(run)).code;
  }

  edit(run: KeptRun, edit: RunEdit): void {
    const key = this.keyOf(run);
    if (!key) return;
    void this.attempt(async () => {
      Object.assign(run, edit); // again, in case a refresh came between
      this.list.announce();
      await store.editRun(key, edit);
      this.listener.wrote();
    });
  }

  remove(runs: readonly KeptRun[]): void {
    for (const run of runs) {
      this.unsaved.delete(run);
      this.missed.delete(run);
      this.deleted.add(this.ids.get(run));
    }
    const keys = runs.map((run) => this.keyOf(run)).filter((key) => key !== undefined);
    void this.attempt(async () => {
      for (const run of runs) this.unsaved.delete(run); // one that was being written has come back, if refused
      await store.deleteRuns(keys);
      this.listener.wrote();
    });
    void this.save();
  }

  private checkRecovery(): void {
    if (this.isOpen && this.refused + this.missed.size === 0) this.listener.recovered();
  }

  private async contentOf(run: KeptRun): Promise<store.Content> {
    const key = this.keyOf(run);
    try {
      const held = key && (await inTurn(() => store.readRun(key))).content;
      const content = held ?? (key && (await this.listener.fetch(key)));
      if (!content) throw new Error("It is no longer in this browser.");
      return content;
    } catch (error) {
      const reason = isOffline(error) ? "The server cannot be reached." : messageOf(error);
      throw new Error(`“${run.title}” cannot be opened. ${reason}`);
    }
  }

  private keyOf(run: KeptRun): store.Key | undefined {
    const id = this.ids.get(run);
    return this.place && id ? [...this.place, id] : undefined;
  }

  private take(header: store.Header, run: KeptRun): KeptRun {
    const { id, name, tick, began, origin, cell, settings, controls, results } = header;
    Object.assign(run, { name, tick });
    if (this.own.has(run)) return run;
    if (!this.ids.has(run)) run.lines = undefined;
    this.ids.set(run, id);
    if (JSON.stringify(results) !== JSON.stringify(run.storedResults)) this.loading.delete(run);
    return Object.assign(run, {
      began,
      origin,
      cell,
      settings,
      controls,
      storedResults: results,
      isStored: true,
    });
  }

  /** Gives its size. */
  private async write(place: store.Place, run: KeptRun): Promise<number> {
    const id = this.ids.get(run) ?? randomId();
    this.ids.set(run, id);
    const { number, name, tick, began, origin, cell, settings, controls, results, lines = [] } = run;
    const total = lines.reduce((sum, { length }) => sum + length, 0);
    const most = total > MAX_POINTS ? MAX_POINTS / lines.length : MAX_POINTS;
    const stored = lines.map((line) => {
      const { name, source, restart, isLatest } = line;
      return { name, source, restart, isLatest, points: thinned(line, most) };
    });
    const code = run.code ?? NO_CODE;
    const sizes = [
      ...stored.map(({ points }) => points.byteLength),
      ...code.files.map(({ content }) => content.length),
    ];
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    const header = { id, number, name, tick, began, origin, cell, settings, controls, results, bytes };
    await store.writeRun(place, header, stored, run.isStored ? undefined : code);
    return bytes;
  }

  private attempt(work: () => Promise<void>): Promise<void> {
    return inTurn(work).catch((error) => {
      if (this.list.all.length > 0)
        this.listener.failed(`The kept runs cannot be reached: ${trouble(error)}.`);
    });
  }
}

function lineOf({ name, source, restart, isLatest, points }: store.StoredLine, run: KeptRun): Line {
  const line = Object.assign(new Line(name, source, run.number, restart), { isLatest });
  for (let at = 0; at < points.length; at += 2) line.add(points[at] ?? 0, points[at + 1] ?? 0);
  return line;
}

function trouble(error: unknown): string {
  if (error instanceof store.Full) return error.message;
  return `this browser's storage is full or turned off (${messageOf(error)})`;
}

function refusalOf({ title }: KeptRun, error: unknown): string {
  return `“${title}” is not being kept: ${trouble(error)}. It stays in this tab for now. Delete some runs in the table to make room, or download the CSV.`;
}
