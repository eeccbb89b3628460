"""Notebooks for the page's tests, and the editor as a person works it."""

import json

from playwright.sync_api import expect

# A red square.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP4z8DwHwAFAAH/VscvDQAAAABJRU5ErkJggg=="


def code(source, *outputs, count=None, **metadata):
    fields = {"execution_count": count, "metadata": metadata, "outputs": list(outputs), "source": source}
    return {"cell_type": "code", **fields}


def text(source, **fields):
    return {"cell_type": "markdown", "metadata": {}, "source": source, **fields}


def printed(words):
    return {"name": "stdout", "output_type": "stream", "text": words}


def notebook(*cells):
    cells = [cell | {"id": f"c{index}"} for index, cell in enumerate(cells)]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return (json.dumps(whole, indent=1, sort_keys=True) + "\n").encode()


class Editor:
    """Opens the cells as a project's notebook. Cells are numbered from 1, as the page names them."""

    def __init__(self, tab, *cells, path="lab.ipynb", beside=()):
        self.tab, self.page, self.path = tab, tab.page, path
        self.cells = self.page.get_by_test_id("cell")
        self.active = self.page.locator(".cell[aria-current=true]")
        self.scroller = self.page.get_by_role("region", name="Cells")
        tab.open_files({path: notebook(*cells), **dict(beside)})
        if beside:
            self.show(path)
        expect(self.cells).to_have_count(len(cells))

    def show(self, path):
        self.tab.tabs.get_by_title(path, exact=True).click()

    def cell(self, number):
        return self.cells.nth(number - 1)

    def text(self, number):
        return self.cell(number).get_by_role("textbox", name=f"Cell {number},")

    def output(self, number):
        return self.cell(number).get_by_test_id("cell-output")

    def count(self, number):
        return self.cell(number).locator(".cell-count")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def select(self, number):
        self.cell(number).click(position={"x": 5, "y": 2})

    def saved(self):
        return json.loads(self.tab.export()[self.path])["cells"]

    def sources(self):
        """From the download. The active cell has the keys again afterwards."""
        sources = ["".join(cell["source"]) for cell in self.saved()]
        self.active.focus()
        return sources
