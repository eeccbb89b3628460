"""From a table as someone saved it to a script that trains on it."""

import io
import json
import random
import re
from statistics import fmean, pstdev

import pytest
import torch
from playwright.sync_api import expect

NAMES = ["city", "área", "change", "price"]
ROWS = [[["Köln", "Nice, FR"][i % 2], 30.25 + i, -0.5 * i - 0.25, 1200 + 1001 * i] for i in range(12)]
READ_PREVIEW = """(table) => [
    Array.from(table.querySelectorAll("strong"), (name) => name.textContent),
    ...Array.from(table.tBodies[0].rows, (row) => Array.from(row.cells, (cell) => cell.textContent).slice(1)),
]"""


def written(separator=",", number=str, above=(), below=(), between="\n", units=()):
    def cell(value):
        text = value if isinstance(value, str) else number(value)
        return f'"{text}"' if separator in text else text

    header, *rows = (separator.join(map(cell, row)) for row in [NAMES, *ROWS])
    return between.join([*above, header, *units, *rows, *below])


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean.csv": written().encode(),
    "tabs.tsv": written("\t").encode(),
    "bom.csv": written(between="\r\n").encode("utf-8-sig"),
    "windows.csv": written(";", german, between="\r\n").encode("cp1252"),
    "unicode.tsv": written("\t", between="\r\n").encode("utf-16"),
    "old-mac.csv": written(between="\r").encode(),
    "thousands.csv": written(number="{:,}".format).encode(),
    "quoted-commas.csv": written(number=german).encode(),
    "french.csv": written(";", lambda value: german(value).replace(".", "\u202f") + " €").encode(),
    "accounts.csv": written(number=lambda value: f"${value:,}" if value > 0 else f"(${-value})").encode(),
    "titled.csv": written(above=["Sales, by city", "", "Made in 2024,,,", ",,,"]).encode(),
    "footed.csv": written(below=[",,,", "Total,429,-36,80466", "Source: our books"]).encode(),
    "gaps.csv": written(";", above=["sep=;"], between="\n\n;;;\n").encode(),
    "signs.csv": written(units=["-,[-],%,-"]).encode(),
    "one-unit.csv": written(units=["-,m²,-,-"]).encode(),
    "ruled.csv": written(above=["=,=,=,="], units=["--,--,--,--", ",m²,%,EUR"], below=["-----"]).encode(),
}


def show(tab, name, content):
    tab.drop({name: content})
    expect(tab.dialog).to_have_accessible_name(f"Train on {name}")
    expect(tab.dialog.get_by_role("progressbar")).to_have_count(0)


def preview(tab):
    return tab.dialog.locator("table").evaluate(READ_PREVIEW)


def write_script(tab):
    tab.dialog.get_by_role("button", name="Write the script").click()
    expect(tab.row("table.json")).to_be_attached()


def test_tables_as_people_save_them_read_like_a_clean_one(quiet_tab):
    tab = quiet_tab
    for name, content in FORMS.items():
        show(tab, name, content)
        assert preview(tab) == [NAMES, *([str(cell) for cell in row] for row in ROWS)], name
        expect(tab.dialog.get_by_role("alert")).to_have_count(0)

    show(tab, "windows.csv", FORMS["windows.csv"])
    expect(tab.dialog.get_by_label("Notes")).to_contain_text("“1.200” on line 2 is read as 1200")
    write_script(tab)
    files = tab.export()
    assert json.loads(files["table.json"]) == {"columns": NAMES, "rows": ROWS}
    assert files["original/windows.csv"] == FORMS["windows.csv"]


def test_signs_that_are_data_stay(quiet_tab):
    for name, first in [("charges.csv", ["+", "-", "-"]), ("people.csv", ["Ada", "-", "-"])]:
        rows = [first, *([first[0], i, i % 2] for i in range(12))]
        show(quiet_tab, name, "a,b,c\n" + "\n".join(",".join(map(str, row)) for row in rows))
        assert preview(quiet_tab)[1:3] == [[first[0], "empty", "empty"], [first[0], "0", "0"]]


def test_a_large_table_is_read_off_the_pages_thread_with_the_same_result(quiet_tab):
    tab, rows = quiet_tab, [[i + 0.5, i % 7, "ab"[i % 2]] for i in range(20_000)]
    with tab.page.expect_worker(lambda worker: "/assets/" in worker.url) as started:
        show(tab, "large.csv", "x;n;label\n" + "".join(f"{german(x)};{n};{label}\n" for x, n, label in rows))
    summary = tab.dialog.get_by_test_id("table-summary")
    expect(summary).to_have_text("20,000 rows · 2 inputs · 2 classes")
    tab.dialog.get_by_label("Separator").select_option("|")
    expect(tab.notice("Only one column")).to_be_visible()
    tab.dialog.get_by_label("Separator").select_option(";")
    tab.dialog.get_by_label("Column to predict").select_option(label="n")
    expect(summary).to_have_text("20,000 rows · 2 inputs · 7 classes")
    with started.value.expect_event("close"):
        write_script(tab)
    files = tab.export()
    assert json.loads(files["table.json"])["rows"] == rows
    assert b'target = "n"' in files["main.py"]


def test_what_is_unclear_is_asked_and_what_is_wrong_is_named(quiet_tab):
    tab = quiet_tab
    button = tab.dialog.get_by_role("button", name="Write the script")
    rows = "".join(f"{i + 7};{i}%;1,{200 + i};{i % 2}\n" for i in range(12))
    show(tab, "unclear.csv", f"id;<b>share;weight;label\n{rows}19;twelve;NA;1\n20;5%;1,000;\n")
    expect(tab.notice("“1,200” on line 2 can be read in two ways")).to_be_visible()
    expect(tab.notice("In “<b>share”, “twelve” on line 14 is not a number")).to_be_visible()
    tab.dialog.get_by_role("button", name="Count as empty").click()
    expect(button).to_be_disabled()
    tab.dialog.get_by_role("button", name="It means 1200").click()
    expect(button).to_be_enabled()
    assert preview(tab)[-3:-1] == [["18", "0.11", "1211", "1"], ["19", "empty", "empty", "1"]]
    tab.dialog.get_by_label("Decimal mark").select_option(",")
    assert preview(tab)[-3] == ["18", "0.11", "1.211", "1"]
    expect(tab.dialog.get_by_test_id("table-summary")).to_have_text("13 rows · 2 inputs · 2 classes")

    for name, content, reason in [
        ("nothing.csv", "\n\n", "is empty"),
        ("names.csv", "a,b\n", "no rows"),
        ("column.csv", "a\n1\n2\n", "Only one column"),
        ("few.csv", "a,b\n1,2\n3,4\n", "at least 10 rows"),
        ("shifted.csv", "a,b\n" + "1,2\n" * 12 + "1,5,2\n", "Line 14 has 3 cells"),
        ("quote.csv", 'a,b\n"two\nlines",2\n"3,4\n5,6\n', "Line 4 has a quotation mark"),
        ("book.xlsx", b"PK\x03\x04\x14\x00", "Save its sheet as CSV"),
        ("tall.csv", "a,b\n" + "1,2\n" * 100_200, "up to 100,000 rows"),
    ]:
        show(tab, name, content)
        expect(tab.notice(reason)).to_be_visible()
        expect(button).to_be_disabled()


@pytest.mark.parametrize("target", ["size", pytest.param("price", marks=pytest.mark.long)])
def test_the_script_beats_its_baseline_and_native_pytorch_gets_that_score_from_the_weights(tab, target):
    rng = random.Random(0)
    area = 'area "m²" \\'
    rows = []
    for index in range(200):
        metres, city = round(rng.uniform(30, 200), 1), rng.choice(["Köln", "Nice"])
        price = round(metres * (3000 if city == "Köln" else 5000) + rng.gauss(0, 9000))
        answer = price if target == "price" else "large" if price > 450_000 else "small"
        rows.append({area: None if index % 40 == 7 else metres, "city": city, target: answer})
    lines = [f"{row[area] or ''};{row['city']};{row[target]}".replace(".", ",") for row in rows]
    show(tab, f"{target}.csv", "\n".join([f"{area};city;{target}", *lines]))
    write_script(tab)
    output = tab.run()
    score, baseline = map(float, re.findall(r"(?:Held-out|Baseline).*: ([\d.e+]+)", output))
    expect(tab.row("weights.pt")).to_be_attached()
    files = tab.export()

    random.Random(0).shuffle(rows)
    test, areas = rows[:40], [row[area] for row in rows[80:] if row[area]]
    encoding = json.loads(files["encoding.json"])
    mean, spread = fmean(areas), pstdev(areas)
    assert encoding["scales"] == {area: pytest.approx([mean, spread], rel=1e-12)}

    weights = torch.load(io.BytesIO(files["weights.pt"]))
    sizes = [torch.nn.Linear(*weights[f"{index}.weight"].shape[::-1]) for index in (0, 2, 4)]
    model = torch.nn.Sequential(sizes[0], torch.nn.ReLU(), sizes[1], torch.nn.ReLU(), sizes[2])
    model.load_state_dict(weights)
    cities = encoding["known"]["city"]
    x = [[((row[area] or mean) - mean) / spread, *(row["city"] == city for city in cities)] for row in test]
    outputs = list(zip(model(torch.tensor(x)).detach(), test, strict=True))
    if target == "size":
        right = fmean(encoding["classes"][y.argmax()] == row[target] for y, row in outputs)
        assert score == pytest.approx(100 * right, abs=0.05) and score > 90 > baseline
    else:
        middle, scale = encoding["target"]
        error = fmean((y.item() * scale + middle - row[target]) ** 2 for y, row in outputs) ** 0.5
        assert score == pytest.approx(error, rel=1e-3) and score < baseline / 3


def test_rows_about_one_person_are_held_out_together_so_that_noise_scores_as_noise(tab):
    rng = random.Random(0)
    people = [[n, *(round(rng.random(), 3) for _ in range(6)), rng.choice("ab")] for n in range(120)]
    rows = [["patient_id", *"pqrsuv", "kind"], *rng.sample(6 * people, 6 * len(people))]
    show(tab, "visits.csv", "\n".join(",".join(map(str, row)) for row in rows))
    write_script(tab)
    assert float(re.search(r"Held-out accuracy: (\S+)% on 144 rows", tab.run())[1]) < 75


def test_any_row_can_be_left_out_by_hand_and_a_total_can_be_kept(quiet_tab):
    tab, rows = quiet_tab, [[n % 7 + 0.5, n % 5] for n in range(80)]
    lines = [f"{x},{y}" for x, y in rows]
    lines[60] += ",too many"
    total = [sum(column) for column in zip(*rows, strict=True)]
    show(tab, "rows.csv", "\n".join(["x,y", *lines, f"{total[0]},{total[1]}"]))
    expect(tab.notice("Line 62 has 3 cells")).to_be_visible()
    field, notes = tab.dialog.get_by_label("Lines to leave out"), tab.dialog.get_by_label("Notes")
    field.fill("sixty")
    field.press("Enter")
    assert "numbers of lines" in field.evaluate("field => field.validationMessage")
    field.fill("60 - 62, 900")
    field.press("Enter")
    expect(notes).to_contain_text("Left out line 82 for summing up other rows")
    expect(notes).to_contain_text("no row to leave out on line 900")
    tab.dialog.get_by_label("Use line 2", exact=True).uncheck()
    tab.dialog.get_by_label("Use line 81").uncheck()
    tab.dialog.get_by_label("Use line 82").check()
    expect(field).to_have_value("2, 60-62, 81, 900")
    expect(notes).to_contain_text("Left out line 2 and 4 more by your choice")
    write_script(tab)
    assert json.loads(tab.export()["table.json"])["rows"] == [*rows[1:58], *rows[61:79], total]
