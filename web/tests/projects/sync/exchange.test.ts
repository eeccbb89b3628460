import { expect, test } from "vitest";
import { type Entry, isUnsaved } from "../../../src/projects/sync/entry.ts";
import { Chance } from "../../chance.ts";
import { filesOf, projectWith, START, Typist } from "./typist.ts";
import { Computer, Network, Server } from "./world.ts";

const SEEDS = Number(process.env.SEEDS ?? 250);

async function world(seed = 0) {
  const chance = new Chance(seed);
  const [server, network] = [new Server(), new Network(chance)];
  const computer = () => new Computer(server, network);
  const computers = [computer(), computer(), computer()] as const;
  computers[0].write(START);
  for (const each of computers) await each.sync();
  return { chance, server, network, computers, typist: new Typist(chance) };
}

const main = (content: string) => projectWith({ ...filesOf(START), "main.py": content });

test.each(["stays up", "is restored from a backup", "is replaced by a new one"])(
  "no edit is lost, and all agree in the end, when messages are lost and reordered and the server %s",
  async (fate) => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const { chance, server, network, computers, typist } = await world(seed);
      network.loss = chance.among([0, 0.1, 0.3]);
      let backup: Server["history"] = [];
      for (let turn = 0; turn < 90; turn++) {
        if (turn === 25 && fate.includes("backup")) backup = [...server.history];
        if (turn === 55 && fate !== "stays up") [server.history, network.restarts] = [backup, 1];
        const [computer, act] = [chance.among(computers), chance.below(20)];
        if (act < 4) computer.write(typist.edit(computer.project));
        else if (act < 8) computer.begin(act < 6);
        else if (act < 9) computer.part();
        else await network.step().then(() => network.step());
      }
      network.loss = 0;
      await network.drain();
      for (const computer of [...computers, ...computers]) await computer.sync();

      expect(typist.missingFrom(server.project), `seed ${seed}`).toEqual([]);
      for (const { project, entry } of computers) {
        expect(filesOf(project), `seed ${seed}`).toEqual(filesOf(server.project));
        expect(isUnsaved(entry as Entry), `seed ${seed}`).toBe(false);
      }
    }
  },
);

test("someone who goes from computer to computer, closing each tab at once, always finds just their last edit", async () => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const { chance, network, computers, typist } = await world(seed);
    let last = START;
    for (let visit = 0; visit < 8; visit++) {
      const computer = chance.among(computers);
      await computer.sync();
      expect(filesOf(computer.project), `seed ${seed}`).toEqual(filesOf(last));
      for (let edits = 1 + chance.below(3); edits > 0; edits--) {
        if (chance.below(2)) computer.begin(false);
        await network.step();
        last = typist.edit(computer.project);
        computer.write(last);
      }
      computer.part();
      await network.drain();
    }
    expect(computers.map(({ clashes }) => clashes)).toEqual([0, 0, 0]);
  }
});

test("a restored server gets the newer work whole, even after another computer has saved there", async () => {
  const { server, computers } = await world();
  const [school, home] = computers;
  const backup = [...server.history];
  school.write(main("newer"));
  await school.sync();
  server.history = backup;
  home.write(projectWith({ ...filesOf(START), "notes.txt": "since" }));
  await home.sync();
  await school.sync();
  expect(filesOf(server.project)).toEqual({ ...filesOf(main("newer")), "notes.txt": "since" });
});

test("in a clash, the work that is clearly newer keeps the name", async () => {
  const { server, computers } = await world();
  const [laptop, home] = computers;
  laptop.write(main("Monday"));
  server.time += 86_400;
  home.write(main("Tuesday"));
  await home.sync();
  await laptop.sync();
  expect(filesOf(server.project)).toMatchObject({
    "main.py": "Tuesday",
    "main (other version).py": "Monday",
  });
});

test("a deleted project leaves a cache that has nothing new, and comes back from one that has", async () => {
  const { server, computers } = await world();
  const [idle, busy] = computers;
  busy.write(main("more"));
  Object.assign(server, { history: [], isDeleted: true });
  await idle.sync();
  expect(idle.entry).toBeUndefined();
  await busy.sync();
  expect(filesOf(server.project)).toEqual(filesOf(main("more")));
});

test("a cleared history is not taken for a new server", async () => {
  const { server, computers } = await world();
  const [school, home] = computers;
  home.write(main("newer"));
  await home.sync();
  server.history.length = 1;
  await school.sync();
  expect(filesOf(school.project)).toEqual(filesOf(main("newer")));
});
