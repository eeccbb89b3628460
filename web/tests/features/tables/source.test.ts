// What the table reader takes for row numbers, totals and one category.

import { beforeEach, describe, expect, test } from "vitest";
import type { Choices } from "../../../src/features/tables/plan.ts";
import { Source } from "../../../src/features/tables/source.ts";

type Cell = string | number | null;

/** The first row has the names. */
function read(table: Cell[][], choices: Choices = {}) {
  const bytes = new TextEncoder().encode(table.map((row) => row.join()).join("\n"));
  const { plan, notes, project } = new Source(bytes).answer({ format: {}, choices, path: "t.csv" }, () => {});
  const written = project?.files.find(({ path }) => path === "table.json");
  return {
    roles: Object.fromEntries(plan?.columns.map(({ name, role }) => [name, role]) ?? []),
    notes: notes.join(" "),
    rows: written && (JSON.parse(written.content as string).rows as Cell[][]),
  };
}

// Seeded: a linear congruential generator.
let state = 0;
beforeEach(() => {
  state = 0;
});
function random(): number {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return state / 2 ** 32;
}
const between = (least: number, most: number) => least + Math.floor(random() * (most - least + 1));
const choose = <Item>(items: ArrayLike<Item>) => items[between(0, items.length - 1)] as Item;
const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));
const range = (from: number, to: number, step = 1) =>
  times((to - from) / step, (index) => from + index * step);
const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const round = (value: number, digits = 0) => Number(value.toFixed(digits));

/** All different, in random order. */
function draw(from: number, to: number, count: number): number[] {
  const drawn = new Set<number>();
  while (drawn.size < count) drawn.add(between(from, to - 1));
  return [...drawn];
}

/** The table is sorted by its class, which the noise says nothing of. */
function besideNoise(name: string, values: Cell[], isLast = false): Cell[][] {
  const place = (cell: Cell, ...rest: Cell[]) => (isLast ? [...rest, cell] : [cell, ...rest]);
  const kindAt = (index: number) => "abc".charAt((3 * index) / values.length);
  return [
    place(name, "noise", "kind"),
    ...values.map((cell, index) => place(cell, round(random(), 2), kindAt(index))),
  ];
}

describe("a column that numbers the rows is neither input nor target", () => {
  test.each(
    Object.entries({
      Probe: range(1, 13),
      case: range(10_001, 10_301),
      backwards: range(90, 0, -1),
      tens: range(1000, 2000, 10),
      filtered: sorted(draw(0, 900, 300)),
      shuffled: draw(0, 200, 200),
      serial: sorted(draw(41_000_000, 42_000_000, 60)),
      doubled: [...range(0, 50), ...range(49, 120)],
      holes: range(1, 80).map((n) => (n % 17 ? n : "")),
      floats: times(40, (n) => `${n}.0`),
      grouped: range(980, 1040).map((n) => `"${n.toLocaleString("en")}"`),
      "Patient No": times(90, (n) => 2001 + Math.floor(n / 3)),
    }),
  )("%s", (name, values) => {
    for (const isLast of [false, true]) {
      const { roles, notes } = read(besideNoise(name, values, isLast));
      expect(roles).toEqual({ [name]: "unused", noise: "number", kind: "target" });
      expect(notes).toContain(`Left out “${name}”, which only numbers the rows`);
    }
  });
});

test.each(["", "P-"])("rows about one person are held out together, with ids like “%s1”", (prefix) => {
  const people = times(120, (n) => [prefix + n, ...times(6, () => round(random(), 3)), choose("ab")]);
  const visits = draw(0, 720, 720).map((visit) => people[visit % 120] ?? []);
  expect(read([["patient_id", ..."pqrsuv", "kind"], ...visits]).notes).toContain(
    "same “patient_id” are trained on together",
  );
});

test("dates that a spreadsheet saved as numbers are left out like other dates", () => {
  const days = times(30, () => between(45_000, 45_300));
  expect(["sale date", "income"].map((name) => read(besideNoise(name, days)).roles[name])).toEqual([
    "unused",
    "number",
  ]);
});

test("real inputs that are sorted, whole or all different stay", () => {
  const inputs = {
    a: sorted(times(300, () => between(18, 90))),
    b: sorted(draw(50_000, 900_000, 300)),
    c: draw(40, 400, 25),
    d: times(100, (n) => n / 10),
    e: times(120, (n) => (n % 12) + 1),
    season: range(1950, 2024),
    ageYears: range(18, 70),
    "U (mV)": range(0, 500, 5),
    fee: times(40, (n) => `$${n}`),
    paid: times(40, () => between(0, 999_999)),
  };
  for (const [name, values] of Object.entries(inputs))
    expect(read(besideNoise(name, values)).roles[name], name).toBe("number");
  expect(read([["n", "root"], ...times(30, (n) => [n, round(Math.sqrt(n), 2)])]).roles.n).toBe("number");
  expect(read(besideNoise("season", inputs.season)).notes).toContain("look like row numbers");
  expect(read(besideNoise("a", inputs.a)).notes).toBe("");
});

describe("totals", () => {
  type House = [town: string, rooms: number, area: number, price: number];
  type Figure = (column: number[]) => number;

  const sum: Figure = (column) => column.reduce((a, b) => a + b);
  const mean: Figure = (column) => sum(column) / column.length;
  const median: Figure = (column) => mean(sorted(column).slice(column.length / 2 - 1, column.length / 2 + 1));
  const spread: Figure = (column) =>
    Math.sqrt(sum(column.map((each) => (each - mean(column)) ** 2)) / (column.length - 1));

  function foot(label: string, houses: House[], figure = sum): House {
    const under = (column: 1 | 2 | 3) => round(figure(houses.map((house) => house[column])), 2);
    return [label, under(1), under(2), under(3)];
  }
  const readHouses = (body: Cell[][]) => read([["town", "rooms", "area", "price"], ...body]);

  const rows = times(
    40,
    (): House => [
      choose(["Ulm", "Bonn", "Kiel"]),
      between(1, 6),
      between(300, 2000) / 10,
      between(1e6, 1e8) / 100,
    ],
  );
  const total = foot("", rows);
  const [, rooms, area, price] = total;
  const figures: Record<string, Figure> = {
    Σ: sum,
    Ø: mean,
    lo: (column) => Math.min(...column),
    hi: (column) => Math.max(...column),
    mid: median,
    s: spread,
    n: (column) => column.length,
  };
  const groups = [rows.slice(0, 12), rows.slice(12, 13), rows.slice(13, 30), rows.slice(30)];
  const subtotalled = groups.flatMap((group) => [...group, foot("Zwischenstand", group)]);

  test.each(
    Object.entries({
      bare: [...rows, total],
      labelled: [...rows, foot("合計", rows)],
      "one cell": [...rows, ["", "", "", price]],
      "label among numbers": [...rows, ["", "", "Yhteensä", price]],
      rounded: [...rows, ["", rooms, round(area), round(price + 0.03, 2)]],
      "sums and means": [...rows, ["Ulm", round(rooms / 40, 1), round(area / 40, 1), price]],
      means: [...rows, foot("Keskiarvo", rows, mean)],
      many: [...rows, ...Object.entries(figures).map(([label, figure]) => foot(label, rows, figure))],
      "between remarks": [...rows, ["In all", "", "", ""], total, ["Source: ours", "", "", ""]],
      "on top": [foot("All", rows), ...rows],
      subtotals: subtotalled,
      "subtotals and total": [...subtotalled, total],
      "out of date": [...rows, ["Total", rooms + 9, area + 500, price + 1e6]],
    }),
  )("rows that sum up others are left out: %s", (_, body) => {
    const seen = readHouses(body);
    expect(seen.rows).toEqual(rows);
    expect(seen.notes).toContain("for summing up other rows");
  });

  const lookalikes = {
    outlier: [...rows, ["Ulm", 40, 3000.5, 9e7]],
    "one sum by chance": [...rows, ["Ulm", rooms, 55.5, 99_000.25]],
    gaps: [...rows, ["Hof", null, null, 99_000.25]],
    "a firm": [...rows, ["Total", 2, 55.5, 99_000.25]],
    "a grade": [...rows, ...rows.slice(0, 3).map(([, ...rest]) => ["Average", ...rest])],
    doubling: times(20, (n) => ["Ulm", n % 3, `${2 ** n}.0`, 2 ** n]),
    copies: rows.flatMap((row) => [row, row]),
    zeros: [...rows.map(([town, count], n) => [town, count - 3, 0, n % 2]), ["Ulm", 0, 0, 0]],
  };

  test.each(Object.entries(lookalikes))("rows that look a little like totals stay: %s", (_, body) => {
    expect(readHouses(body).notes).not.toContain("summing up");
  });

  test("a grade called Average is data, and a sum by chance is only pointed out", () => {
    expect(readHouses(lookalikes["a grade"]).rows).toEqual(lookalikes["a grade"]);
    expect(readHouses(lookalikes["one sum by chance"]).notes).toContain(
      "Line 42 is kept, but may be a total",
    );
  });

  test("small numbers, which often add up by chance, stay", () => {
    for (let table = 0; table < 300; table++) {
      const [count, high] = [choose([10, 15, 40]), choose([1, 2, 5, 30])];
      const cell = () => (random() > 0.03 ? between(-high * (table % 2), high) : null);
      const body = times(count, (n) => [choose("ab"), cell(), cell(), (n % 2) + between(0, high)]);
      expect(readHouses(body).notes, `table ${table}`).not.toContain("summing up");
    }
  });
});

test("spellings are one category unless they are all that differs", () => {
  const answers = "no|No|no|NO |yes|yes|YES|yes.|Not sure|not  sure|Not sure|no".split("|");
  const clean = "no|no|no|no|yes|yes|yes|yes|Not sure|Not sure|Not sure|no".split("|");
  const withGenes = (column: string[]) =>
    column.map((answer, n) => [["AA", "Aa", "aa"][n % 3] ?? "", answer]);
  const table = [["gene", "answer"], ...withGenes(answers)];
  expect(read(table).rows).toEqual(withGenes(clean));
  expect(read(table).notes).toContain("In “answer”, “No” is read as “no”, and likewise 4 more");
  expect(read(table, { exactSpelling: true }).rows?.map(([, answer]) => answer)).toEqual(
    answers.map((answer) => answer.trim()),
  );
});
