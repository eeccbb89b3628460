// Gives the stage's runs their code, keeps them with the open project, and brings one back.

import { effect, untracked } from "@preact/signals";
import type { Keeper, Session } from "../../api/session.ts";
import { pagePath } from "../../api/urls.ts";
import { messageOf } from "../../lib/errors.ts";
import { counted } from "../../lib/format.ts";
import { isNotebook } from "../../projects/paths.ts";
import { inheritedId, type Project } from "../../projects/project.ts";
import type { Synced } from "../../projects/sync/synced.ts";
import type { Workspace } from "../../projects/workspace.ts";
import type { RunEvent } from "../../run/events.ts";
import type { Runs } from "../../run/runs.ts";
import type { Code, KeptRun } from "../../stage/runs/list.ts";
import type { Stage } from "../../stage/stage.ts";
import type { Notices } from "../../ui/notices.ts";
import { codeOf, isSameCode, withCode } from "./code.ts";
import { Shelf } from "./shelf.ts";
import { argumentsOf, Executed } from "./source.ts";
import {
  changeRuns,
  eraseRuns,
  type Header,
  hasUnsentLines,
  inTurn,
  isUnsent,
  moveRuns,
  type Place,
  readHeaders,
} from "./store.ts";
import { isRefusal, RunSync } from "./sync.ts";

/** A run that goes on is written this often, and less often as it grows. */
const SAVE_MS = 3000;
const POINTS_PER_MS = 50;
/** And sent to the server this often, likewise. */
const SEND_MS = 10_000;
const BYTES_PER_MS = 100;
const SIGN_OUT_MS = 8000;
/** Restoring looks among this many of the latest runs for the code that it replaces. */
const SEARCHED_RUNS = 10;
const MAX_PLACE_CHARS = 80;

export interface KeeperNeeds {
  session: Session;
  workspace: Workspace;
  notices: Notices;
  runs: Runs;
  stage: Stage;
  /** The keys of all cells of the notebook that has this one, in order. */
  cellsBeside(key: string): string[] | undefined;
}

export class RunsKeeper implements Keeper {
  shelf: Shelf;
  private executed = new Executed();
  private readonly channel = new BroadcastChannel("torchyard-runs");
  private timer: ReturnType<typeof setTimeout> | undefined;
  /** There is none for a visitor. */
  private sync: RunSync | undefined;
  /** The server had everything when the user last asked to sign out. */
  private isSettled = false;
  private isWiped = false;

  constructor(private readonly needs: KeeperNeeds) {
    const { session, workspace, runs, stage } = needs;
    const { charts } = stage;
    this.shelf = this.newShelf();
    session.keepers.push(this);
    runs.subscribe((event) => this.hear(event));
    this.channel.onmessage = () => this.shelf.refresh();
    for (const event of ["visibilitychange", "focus", "online"]) addEventListener(event, () => this.send());
    addEventListener("pagehide", () => this.save());

    workspace.library.synced.subscribe((projects) => projects && this.welcome(projects));
    let opened = 0;
    effect(() => {
      const { project, save } = workspace.state;
      const [open, isKept, count] = [project.value, save.value !== "unedited", workspace.state.opened.value];
      const person = workspace.isOnServer ? (session.person.value?.id ?? "") : "";
      if (open) untracked(() => this.follow(placeOf(open, isKept, person), count !== opened, isKept));
      opened = count;
    });
    workspace.library.deleted.subscribe((id) => {
      if (!id) return;
      const person = session.person.peek()?.id ?? "";
      void inTurn(() => eraseRuns([person, id], ["", id])).catch(() => {});
    });
    workspace.library.moved.subscribe((id) => {
      const person = session.person.peek()?.id;
      if (!id || !person || id === this.shelf.place?.[1]) return; // the open project's shelf takes its own
      void inTurn(() => moveRuns(["", id], [person, id])).catch(() => {});
      this.sync?.soon();
    });

    // A run is written as it begins, so that another tab does not take its number, and then every few seconds.
    let present: KeptRun | undefined;
    charts.runs.revision.subscribe(() => {
      const before = present;
      present = charts.present;
      if (!present || present === before) return;
      for (const run of [before, present])
        if (run?.lines && charts.runs.all.includes(run)) this.shelf.noteChange(run);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.save());
      this.shelf.release([present, before, ...charts.ticked]);
    });
    charts.revision.subscribe(() => {
      if (!charts.present) return;
      this.shelf.noteChange(charts.present);
      if (this.timer !== undefined) return;
      const points = charts.lines.reduce((sum, { length }) => sum + length, 0);
      this.timer = setTimeout(() => this.save(), SAVE_MS + points / POINTS_PER_MS);
    });
  }

  /** The project's code as it is, with those notebooks that `like` has, and their outputs. */
  presentCode(like: Code): Code {
    const { workspace } = this.needs;
    workspace.drafts.flush();
    const has = (path: string) => like.files.some((file) => file.path === path);
    return codeOf(workspace.project, (path) => (has(path) ? (cells) => cells : undefined));
  }

  /** The code that it replaces becomes a row of the table first, unless a run has that code. */
  async restore(run: KeptRun): Promise<void> {
    const { workspace, stage, notices } = this.needs;
    const { shelf } = this;
    const code = await shelf.codeOf(run);
    const kept = await this.keepPresentCode(run, code);
    if (shelf !== this.shelf) return;
    const { controls } = stage;
    for (const control of controls.all.value) {
      const value = run.controls.get(control.label);
      if (value !== undefined) controls.choose(control, value);
    }
    controls.preset(Object.fromEntries(run.controls));
    if (kept) await workspace.restore((project) => withCode(project, code), `Restored ${run.title}`);
    const where = kept ? ` The code that you had is in the table, as “${kept.title}”.` : "";
    notices.show("restored", `The code, arguments and controls are those of “${run.title}”.${where}`);
  }

  /** Gives the number of names, ticks and deletions that the server lacks. `loss` tells of the runs. */
  async settle(): Promise<number> {
    await this.shelf.save();
    const late = new Promise<false>((done) => setTimeout(done, SIGN_OUT_MS, false));
    // A run that goes on has more points by now, which is no reason to ask.
    this.isSettled = await Promise.race([this.sync?.now(true) ?? false, late]);
    const unsent = await this.unsent(this.needs.session.person.value?.id);
    return unsent.filter((header) => !hasUnsentLines(header)).length;
  }

  async loss(person: string): Promise<string | undefined> {
    const count = (await this.unsent(person)).filter(hasUnsentLines).length + this.shelf.refused;
    return count > 0 ? `The server has not saved ${counted(count, "run")}.` : undefined;
  }

  async handOver(heir: string): Promise<void> {
    const person = this.needs.session.person.value?.id;
    if (!person) return;
    await this.shelf.save();
    await inTurn(async () => {
      for (const project of new Set((await readHeaders([person])).map(({ key }) => key[1])))
        await moveRuns([person, project], [heir, inheritedId(project)]);
    });
  }

  async wipe(person: string, { keepUnsaved }: { keepUnsaved: boolean }): Promise<void> {
    if (keepUnsaved) {
      const sent = (await inTurn(() => readHeaders([person]))).filter(({ header }) => !isUnsent(header));
      return inTurn(() => changeRuns(sent.map(({ key }) => [key, () => undefined])));
    }
    this.isWiped = true;
    this.sync?.stop();
    this.shelf.place = undefined;
    await inTurn(() => eraseRuns([person]));
  }

  private async unsent(person: string | undefined): Promise<Header[]> {
    if (!person || this.isSettled) return [];
    const all = await inTurn(() => readHeaders([person])).catch(() => []);
    return all.map(({ header }) => header).filter(isUnsent);
  }

  private welcome(projects: Synced): void {
    const { notices } = this.needs;
    this.sync?.stop();
    let told = "";
    this.sync = new RunSync(projects, {
      open: () => this.shelf.place,
      exchanged: (failure) => {
        this.shelf.refresh();
        this.channel.postMessage(null);
        if (!failure) notices.dismiss("unsent");
        const cause = isRefusal(failure) ? messageOf(failure) : "";
        if (cause && !told)
          notices.show("unsent", `Some runs are only in this browser, until the server takes them. ${cause}`);
        told = cause;
      },
    });
    this.sync.soon();
  }

  /** Gives the row that has the present code, or nothing if restoring `code` would not change it. */
  private async keepPresentCode(restored: KeptRun, code: Code): Promise<KeptRun | undefined> {
    const { workspace, stage } = this.needs;
    const { shelf } = this;
    const list = stage.charts.runs;
    const paths = code.files.map(({ path }) => path);
    const candidates = list.all
      .filter(({ isStored }) => isStored)
      .slice(-SEARCHED_RUNS)
      .reverse();
    const codes = await Promise.all(candidates.map((run) => shelf.codeOf(run).catch(() => undefined)));
    if (shelf !== this.shelf) return undefined;
    const present = this.presentCode(code);
    const { project } = workspace;
    if (isSameCode(project, code, paths)) return undefined;
    const holder = candidates.find((_, at) => codes[at] && isSameCode(project, codes[at], paths));
    if (holder && !paths.some(isNotebook)) return holder; // a run's notebook lacks the outputs

    const hasFile = (path: string) => present.files.some((file) => file.path === path);
    const lost = project.files.find(({ path }) => paths.includes(path) && !hasFile(path));
    if (lost)
      throw new Error(`Nothing was restored, since the present ${lost.path} cannot be kept in the table.`);
    const run = Object.assign(list.create(), { name: `Before restoring ${restored.number}`, code: present });
    run.settings = argumentsOf(project.args);
    for (const { kind, label, value, wakes } of stage.controls.all.value)
      if (kind !== "action" && !wakes) run.controls.set(label, value);
    shelf.noteChange(run);
    await shelf.save();
    list.announce();
    if (!run.isRefused) return run;
    list.remove([run]);
    throw new Error(
      "Nothing was restored, since there is no room to keep your present code. Delete a run first.",
    );
  }

  private hear(event: RunEvent): void {
    const { workspace, notices, cellsBeside } = this.needs;
    if (event.type === "begun") {
      this.executed = new Executed();
      this.shelf.refresh();
      this.sync?.soon();
      notices.dismiss("restored");
    } else if (event.type === "ended") this.send();
    if (event.type !== "executing") return;
    const { work, tracker } = event;
    const { executed } = this;
    const { project } = workspace;
    executed.note(work, project);
    if (work.kind !== "entry" && work.kind !== "cell") return;
    tracker.execute(() => {
      const keys = work.kind === "cell" && work.key !== undefined ? cellsBeside(work.key) : undefined;
      if (!keys || work.kind !== "cell") return executed.describe(work, project, undefined);
      // The notebook's file trails its cells. The other files are as Python got them.
      workspace.drafts.flush();
      const notebook = workspace.project.files.filter(({ path }) => path === work.path);
      const files = [...project.files.filter(({ path }) => path !== work.path), ...notebook];
      return executed.describe(work, { ...project, files }, keys);
    });
  }

  private follow(place: Place | undefined, isNew: boolean, isKept: boolean): void {
    if (this.isWiped) return;
    if (isNew) {
      this.shelf.close();
      this.shelf = this.newShelf();
      this.needs.stage.charts.clear();
      this.needs.notices.dismiss("runs", "restored");
    }
    const from = this.shelf.place;
    if (!place || `${place}` === `${from}`) return;
    // A project that has moved to the server has left its runs with the visitor's.
    if (isNew) this.shelf.moveTo(place, isKept && place[0] ? ["", place[1]] : undefined);
    // It has another id because two tabs changed it, and both versions are kept.
    else this.shelf.moveTo(place, from, from !== undefined && from[1] !== place[1] && !from[1].includes("."));
  }

  private save(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    void this.shelf.save();
  }

  private send(): void {
    this.save();
    this.sync?.soon();
  }

  private newShelf(): Shelf {
    const { stage, notices } = this.needs;
    return new Shelf(stage.charts.runs, {
      wrote: (bytes) => {
        this.channel.postMessage(null);
        this.sync?.soon(bytes === undefined ? 0 : SEND_MS + bytes / BYTES_PER_MS);
      },
      fetch: async (key) => (key[0] ? this.sync?.fetch(key) : undefined),
      failed: (text) => notices.show("runs", text),
      recovered: () => notices.dismiss("runs"),
    });
  }
}

/** An example and a link get another id at each visit, so until they are edited their runs lie under their name. */
function placeOf({ id, example }: Project, isKept: boolean, person: string): Place | undefined {
  if (isKept) return [person, id];
  const share = /^s\/(\w+)/.exec(pagePath())?.[1];
  const name = example ? `example.${example}` : share && `share.${share}`;
  return name ? [person, name.replace(/[^\w.]/g, "_").slice(0, MAX_PLACE_CHARS)] : undefined;
}
