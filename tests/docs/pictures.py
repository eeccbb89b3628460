"""Takes the pictures of the docs: the scenes that are named, or all of them. `scripts/pictures` runs this."""

import io
import os
import random
import re
import sys
import tempfile

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from browser import first_lesson
from browser.tab import Tab
from examples.visits import visit
from support.server import ROOT, Server

VIEWPORT = {"width": 1280, "height": 800}


def photograph(name, tab):
    """The open dialog, or else the whole page."""
    tab.page.mouse.move(0, 0)
    subject = tab.dialog if tab.dialog.count() else tab.page
    path = ROOT / f"docs/pictures/{name}.webp"
    Image.open(io.BytesIO(subject.screenshot(animations="disabled"))).save(path, quality=80, method=6)
    print(f"{path.name}: {path.stat().st_size:,} bytes")


def owner_tab(new_profile, server):
    return Tab(new_profile(), f"{server.url}/examples/curve_fit#token={server.token}")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def lesson(new_profile, server):
    first_lesson.follow(new_profile, server, photograph)


def playground(new_profile, server):
    tab = owner_tab(new_profile, server)
    tab.page.set_viewport_size({"width": 1440, "height": 900})
    visit(tab, server, "classifier_lab")
    tab.wait_for_output("epoch  128")
    photograph("playground", tab)


def gallery(new_profile, server):
    tab = owner_tab(new_profile, server)
    tab.page.get_by_title("Examples and your projects").click()
    expect(tab.dialog.get_by_text("Classifier lab")).to_be_visible()
    tab.dialog.locator("img").first.evaluate("image => image.decode()")
    photograph("gallery", tab)


def inspector(new_profile, server):
    tab = owner_tab(new_profile, server)
    page = (ROOT / "docs/learn/inspector.md").read_text("utf-8")
    tab.run(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    photograph("inspector", tab)


def table(new_profile, server):
    choose = random.Random(0)
    rows = ["id,town,rooms,area,price"]
    for number in range(1, 41):
        town, rooms = choose.choice(["Ash", "Birch", "Cedar"]), choose.randint(1, 5)
        area = 20 * rooms + choose.uniform(5, 30)
        rows.append(f"{number},{town},{rooms},{area:.1f},{area * choose.uniform(2500, 3000):.0f}")
    tab = owner_tab(new_profile, server)
    expect(tab.editor).to_contain_text("Fit a curve")
    tab.drop({"flats.csv": "\n".join(rows)})
    expect(tab.dialog.get_by_role("button", name="Write the script")).to_be_enabled()
    photograph("own-data", tab)


def classroom(new_profile, server):
    teacher = owner_tab(new_profile, server)
    teacher.open(first_lesson.SCRIPT)
    expect(teacher.name).to_contain_text("main.py")
    press(teacher.page, "Class")
    press(teacher.dialog, "Make a lesson from this project")
    teacher.dialog.get_by_label("Title").fill("Week 1: the learning rate")
    teacher.dialog.get_by_label("Instructions").fill("Find the learning rate that gives the lowest loss.")
    press(teacher.dialog, "Make the lesson")
    link = teacher.dialog.get_by_label("The link to hand out").input_value()
    for name, rate in (("Ada", "0.05"), ("Grace", "0.001"), ("Alan", "1.0")):
        student = Tab(new_profile(), link)
        student.dialog.get_by_label("Your name").fill(name)
        student.dialog.get_by_label("Password").fill("a long password")
        press(student.dialog, "Join")
        press(student.dialog, "Go to my copy")
        expect(student.name).to_contain_text("Week 1")
        student.editor.fill(first_lesson.SCRIPT.replace("lr=0.02", f"lr={rate}"))
        student.run()
        press(student.page.get_by_role("region", name="Lesson"), "Hand in")
        student.dialog.get_by_label("A note").fill(f"I tried {rate}.")
        press(student.dialog, "Hand in")
        expect(teacher.dialog.get_by_role("row", name=name)).to_contain_text(rate)
        student.page.close()
    photograph("classroom", teacher)


SCENES = {scene.__name__: scene for scene in (lesson, playground, gallery, inspector, table, classroom)}


def main(names):
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory() as data,
        Server("--data-dir", data) as server,
        sync_playwright() as playwright,
    ):
        chromium = playwright.chromium.launch(executable_path=os.environ["TORCHYARD_BROWSER"])
        for name in names:
            SCENES[name](lambda: chromium.new_context(viewport=VIEWPORT), server)
            for context in chromium.contexts:
                context.close()


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SCENES):
        sys.exit(f"There is no scene {min(unknown)!r}. The scenes are {', '.join(SCENES)}.")
    main(sys.argv[1:] or SCENES)
