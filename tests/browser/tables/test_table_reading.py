"""What the table reader takes for row numbers, totals and one category. Node runs it, with no page."""

import json
import random
import re
import subprocess
from pathlib import Path
from statistics import fmean, median, stdev

import pytest

from support.scripts import yard

_PROGRAM = """
import { json } from "node:stream/consumers";
import { runnerImport } from "vite";
const { Source } = (await runnerImport("./src/features/tables/source.ts", { configFile: false })).module;
const seen = (await json(process.stdin)).map(([text, choices]) => {
  const { plan, notes, fault, project } = new Source(new TextEncoder().encode(text)).answer(
    { format: {}, choices, path: "t.csv" }, () => {});
  const roles = Object.fromEntries(plan?.columns.map(({ name, role }) => [name, role]) ?? []);
  const [script, table] = project?.files.map(({ content }) => content) ?? [];
  return { roles, notes: notes.join(" "), fault, rows: table && JSON.parse(table).rows, script, table };
});
console.log(JSON.stringify(seen));
"""


def read(tables, **choices):
    """Each table is its rows, of which the first has the names."""
    texts = ["\n".join(",".join(map(str, row)) for row in rows) for rows in tables.values()]
    done = subprocess.run(
        ["node", "--input-type=module", "-e", _PROGRAM],
        input=json.dumps([[text, choices] for text in texts]),
        cwd=Path(__file__).parents[3] / "web",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(tables, json.loads(done.stdout), strict=True))


@pytest.fixture
def rng():
    return random.Random(0)


def beside_noise(rng, name, values, last=False):
    """The table is sorted by its class, which the noise says nothing of."""
    rows = [
        ["noise", "kind"],
        *([round(rng.random(), 2), "abc"[3 * i // len(values)]] for i in range(len(values))),
    ]
    return [[*row, cell] if last else [cell, *row] for row, cell in zip(rows, [name, *values], strict=True)]


def test_a_column_that_numbers_the_rows_is_neither_input_nor_target_whatever_its_name(rng):
    counts = {
        "Probe": range(1, 13),
        "case": range(10_001, 10_301),
        "backwards": range(90, 0, -1),
        "tens": range(1000, 2000, 10),
        "filtered": sorted(rng.sample(range(900), 300)),
        "shuffled": rng.sample(range(200), 200),
        "serial": sorted(rng.sample(range(41_000_000, 42_000_000), 60)),
        "doubled": [*range(50), *range(49, 120)],
        "holes": [n if n % 17 else "" for n in range(1, 80)],
        "floats": [f"{n}.0" for n in range(40)],
        "grouped": [f'"{n:,}"' for n in range(980, 1040)],
        "Patient No": [2001 + n // 3 for n in range(90)],
    }
    tables = {
        (name, last): beside_noise(rng, name, each, last) for name, each in counts.items() for last in (0, 1)
    }
    for (name, _), seen in read(tables).items():
        assert seen["roles"] == {name: "unused", "noise": "number", "kind": "target"}
        assert f"Left out “{name}”, which only numbers the rows" in seen["notes"]


def test_rows_about_one_person_are_held_out_together_so_that_noise_scores_as_noise(rng, tmp_path):
    people = [[n, *(round(rng.random(), 3) for _ in range(6)), rng.choice("ab")] for n in range(120)]
    visits = rng.sample(6 * people, 6 * len(people))
    names = ["patient_id", *"pqrsuv", "kind"]
    seen = read({kind: [names, *([kind.format(n), *rest] for n, *rest in visits)] for kind in ("{}", "P-{}")})
    assert all("same “patient_id” are trained on together" in each["notes"] for each in seen.values())
    (tmp_path / "table.json").write_text(seen["{}"]["table"])
    printed = "\n".join(yard(seen["{}"]["script"], tmp_path).lines)
    assert float(re.search(r"Held-out accuracy: (\S+)% on 144 rows", printed)[1]) < 75


def test_dates_that_a_spreadsheet_saved_as_numbers_are_left_out_like_other_dates(rng):
    days = [rng.randint(45_000, 45_300) for _ in range(30)]
    seen = read({name: beside_noise(rng, name, days) for name in ("sale date", "income")})
    assert [each["roles"][name] for name, each in seen.items()] == ["unused", "number"]


def test_real_inputs_that_are_sorted_whole_or_all_different_stay(rng):
    inputs = {
        "a": sorted(rng.randint(18, 90) for _ in range(300)),
        "b": sorted(rng.sample(range(50_000, 900_000), 300)),
        "c": rng.sample(range(40, 400), 25),
        "d": [n / 10 for n in range(100)],
        "e": [n % 12 + 1 for n in range(120)],
        "season": range(1950, 2024),
        "ageYears": range(18, 70),
        "U (mV)": range(0, 500, 5),
        "fee": [f"${n}" for n in range(40)],
        "paid": [rng.randrange(10**6) for _ in range(40)],
    }
    tables = {name: beside_noise(rng, name, values) for name, values in inputs.items()}
    tables["n"] = [["n", "root"], *([n, round(n**0.5, 2)] for n in range(30))]
    seen = read(tables)
    assert {name: each["roles"][name] for name, each in seen.items()} == dict.fromkeys(tables, "number")
    assert "look like row numbers" in seen["season"]["notes"] and seen["a"]["notes"] == ""


NAMES = ["town", "rooms", "area", "price"]


def houses(rng, count=40):
    return [
        [
            rng.choice(["Ulm", "Bonn", "Kiel"]),
            rng.randint(1, 6),
            rng.randint(300, 2000) / 10,
            rng.randint(10**6, 10**8) / 100,
        ]
        for _ in range(count)
    ]


def foot(label, rows, figure=sum):
    return [label, *(round(figure(column), 2) for column in list(zip(*rows, strict=True))[1:])]


def test_rows_that_sum_up_others_are_left_out_under_any_label(rng):
    rows = houses(rng)
    _, rooms, area, price = total = foot("", rows)
    figures = {"Σ": sum, "Ø": fmean, "lo": min, "hi": max, "mid": median, "s": stdev, "n": len}
    groups = [rows[:12], rows[12:13], rows[13:30], rows[30:]]
    subtotalled = [row for group in groups for row in [*group, foot("Zwischenstand", group)]]
    bodies = {
        "bare": [*rows, total],
        "labelled": [*rows, foot("合計", rows)],
        "one cell": [*rows, ["", "", "", price]],
        "label among numbers": [*rows, ["", "", "Yhteensä", price]],
        "rounded": [*rows, ["", rooms, round(area), round(price + 0.03, 2)]],
        "sums and means": [*rows, ["Ulm", round(rooms / 40, 1), round(area / 40, 1), price]],
        "means": [*rows, foot("Keskiarvo", rows, fmean)],
        "many": [*rows, *(foot(label, rows, figure) for label, figure in figures.items())],
        "between remarks": [*rows, ["In all", "", "", ""], total, ["Source: ours", "", "", ""]],
        "on top": [foot("All", rows), *rows],
        "subtotals": subtotalled,
        "subtotals and total": [*subtotalled, total],
        "out of date": [*rows, ["Total", rooms + 9, area + 500, price + 10**6]],
    }
    for name, seen in read({name: [NAMES, *body] for name, body in bodies.items()}).items():
        assert seen.get("rows") == rows, name
        assert "for summing up other rows" in seen["notes"]


def test_rows_of_data_that_look_a_little_like_totals_stay(rng):
    rows = houses(rng)
    bodies = {
        "outlier": [*rows, ["Ulm", 40, 3000.5, 9e7]],
        "one sum by chance": [*rows, ["Ulm", foot("", rows)[1], 55.5, 99_000.25]],
        "gaps": [*rows, ["Hof", None, None, 99_000.25]],
        "a firm": [*rows, ["Total", 2, 55.5, 99_000.25]],
        "a grade": [*rows, *(["Average", *row[1:]] for row in rows[:3])],
        "doubling": [["Ulm", n % 3, 2.0**n, 2**n] for n in range(20)],
        "copies": [row for row in rows for _ in range(2)],
        "zeros": [*([row[0], row[1] - 3, 0, n % 2] for n, row in enumerate(rows)), ["Ulm", 0, 0, 0]],
    }
    for seed in range(300):
        count, high = rng.choice([10, 15, 40]), rng.choice([1, 2, 5, 30])
        cell = lambda: rng.randint(-high * (seed % 2), high) if rng.random() > 0.03 else None  # noqa: B023, E731
        bodies[seed] = [
            [rng.choice("ab"), cell(), cell(), n % 2 + rng.randint(0, high)] for n in range(count)
        ]
    tables = {
        name: [NAMES, *([("" if c is None else c) for c in row] for row in body)]
        for name, body in bodies.items()
    }
    seen = read(tables)
    assert [name for name, each in seen.items() if "summing up" in each["notes"]] == []
    assert seen["a grade"]["rows"] == bodies["a grade"]
    assert "Line 42 is kept, but may be a total" in seen["one sum by chance"]["notes"]


def test_spellings_are_one_category_unless_they_are_all_that_differs():
    answers = [
        "no",
        "No",
        "no",
        "NO ",
        "yes",
        "yes",
        "YES",
        "yes.",
        "Not sure",
        "not  sure",
        "Not sure",
        "no",
    ]
    genes = ["AA", "Aa", "aa"] * 4
    table = {"": [["gene", "answer"], *zip(genes, answers, strict=True)]}
    merged, exact = read(table)[""], read(table, exactSpelling=True)[""]
    clean = 4 * ["no"] + 4 * ["yes"] + 3 * ["Not sure"] + ["no"]
    assert merged["rows"] == [list(row) for row in zip(genes, clean, strict=True)]
    assert "In “answer”, “No” is read as “no”, and likewise 4 more" in merged["notes"]
    assert [answer for _, answer in exact["rows"]] == [answer.strip() for answer in answers]
