"""What students and teachers do in the page."""

from playwright.sync_api import expect

from browser.app import test_access
from browser.tab import Tab
from support.people import PASSWORD, Stranger, make_link

SECRET = "solution_of_ann"
ALL_STORED = """async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const found = [{ ...localStorage }, { ...sessionStorage }, document.cookie, document.body.innerHTML];
    for (const { name } of await indexedDB.databases()) {
        const database = await done(indexedDB.open(name));
        for (const store of database.objectStoreNames)
            found.push(await done(database.transaction(store).objectStore(store).getAll()));
        database.close();
    }
    return JSON.stringify(found);
}"""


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


def make_lesson(school, title="Week 1", source="# as set"):
    return make_link(school, "lessons", title=title, files={"main.py": source})


def members(school, lesson):
    return {each["name"]: each for each in school.http.get(f"/api/v1/links/{lesson['id']}").json()["members"]}


def remove(school, lesson, name):
    path = f"/api/v1/links/{lesson['id']}/members/{members(school, lesson)[name]['person']}"
    school.http.patch(path, json={"removed": True})


def token_of(tab):
    with tab.page.expect_request("**/api/v1/account") as asked:
        come_back(tab)
    return asked.value.headers["authorization"].removeprefix("Bearer ")


def is_live(school, token):
    return Stranger(school, Authorization=f"Bearer {token}")("GET", "account").is_success


def signed_out(tab):
    expect(tab.page.get_by_role("button", name="Sign in", exact=True)).to_be_visible()
    expect(tab.editor).to_contain_text("Fit a curve")
