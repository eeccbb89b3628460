"""A student on any number of computers, and what the server has of their work."""

from playwright.sync_api import expect

from browser.classroom.steps import ALL_STORED
from browser.tab import Tab
from support.people import Stranger, make_link
from support.projects import Writer

EXERCISE = "rate = 1\n\n\nsteps = 1\n\n\nprint(rate, steps)\n"
FILL_STORAGE = """() => {
    IDBObjectStore.prototype.put = () => { throw new DOMException("No room.", "QuotaExceededError"); };
}"""


class Student:
    """Has joined a lesson of their own, so no other test's projects are in their way."""

    def __init__(self, server, new_profile, name="Ann", lesson=None, **files):
        self.server, self._new_profile = server, new_profile
        self.lesson = lesson or make_link(server, "lessons", files={"main.py": EXERCISE, **files})
        self.person = Stranger(server).join(self.lesson, name)
        self.copy = Writer(server, self.person, f"{self.lesson['id']}-{self.person.id}")

    def computer(self, **options):
        """Their copy of the lesson, open in a new browser."""
        link = f"{self.server.url}/#token={self.person.token}&lesson={self.lesson['id']}"
        tab = Tab(self._new_profile(python=False, **options), link)
        expect(tab.name).to_have_text(self.lesson["title"])
        tab.wait_until_saved()
        return tab

    def project_names(self):
        return sorted(each["name"] for each in self.person("GET", "projects").json()["projects"])


def type_after(tab, line, text):
    """At the end of the line that has that text."""
    tab.page.locator(".cm-line", has_text=line).first.click()
    tab.page.keyboard.press("End")
    tab.page.keyboard.insert_text(text)


def all_storage(tab):
    """As JSON."""
    return tab.page.evaluate(ALL_STORED)
