"""What students and teachers do in the page."""

from playwright.sync_api import expect

from browser.app import test_access
from browser.tab import Tab
from support.people import PASSWORD


def press(tab, name, within=None):
    (within or tab.dialog).get_by_role("button", name=name, exact=True).click()


def check_access(tab):
    found = test_access.findings(tab)
    assert not found, found


def bar(tab):
    return tab.page.get_by_role("region", name="Lesson")


def person(tab):
    return tab.page.get_by_test_id("person")


def open_as(profile, address):
    tab = Tab(profile, address)
    tab.page.on("dialog", lambda question: question.accept())
    return tab


def submit(tab, name, password=PASSWORD, verb="Join", own=False):
    tab.dialog.get_by_label("Your name").fill(name)
    tab.dialog.get_by_label("Password").fill(password)
    tab.dialog.get_by_label("my own computer").set_checked(own)
    press(tab, verb)


def join(profile, link, name, **options):
    """Gives the tab once their copy is open."""
    tab = open_as(profile, link["urls"][0])
    submit(tab, name, **options)
    expect(person(tab)).to_have_text(name)
    expect(tab.name).to_have_text(link["title"])
    return tab


def choose(tab, item):
    """From the menu of whoever is signed in."""
    person(tab).click()
    tab.page.get_by_role("menuitem", name=item).click()


def hand_in(tab, note=None):
    press(tab, "Hand in", bar(tab))
    if note:
        tab.dialog.get_by_label("A note").fill(note)
    tab.dialog.get_by_role("button", name="Hand in").click()
    press(tab, "Done")


def come_back(tab):
    """To the tab, from another window."""
    tab.page.evaluate("dispatchEvent(new Event('focus'))")
