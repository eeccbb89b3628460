"""A full quota, as a student and the owner meet it."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from browser.app.test_access import findings
from browser.tab import Tab
from support.people import PASSWORD, Stranger, make_link
from support.projects import MIB, Writer
from support.server import Server
from torchyard.db.database import Database
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import JobStore, Submission

NAME = "<img src=x> a model with a name that is much too long for a phone's screen.pt"


async def add_ended_jobs(store, person, count):
    for number in range(count):
        job, _ = await store.add(person, f"Sweep {number}", Submission(1, {}, "", None), None)
        await store.stop(job.id)


@pytest.mark.long
def test_a_refusal_leads_to_what_takes_the_room_and_deleting_there_makes_room(new_profile, tmp_path):
    with Server("--data-dir", str(tmp_path), TORCHYARD_PERSON_STORE_MIB="8") as server:
        ada = Stranger(server).join(make_link(server), "Ada", PASSWORD)
        with contextlib.closing(Database(None, tmp_path)) as database, ThreadPoolExecutor() as thread:
            thread.submit(
                asyncio.run, add_ended_jobs(JobStore(database, JobSettings()), ada.id, 101)
            ).result()
        lab = Writer(server, ada)
        for size in (4, 3):
            model = lab.upload(NAME, os.urandom(size * MIB))
            lab.save({"main.py": "", NAME: model})
        lab.save({"main.py": os.urandom(MIB), NAME: model})

        tab = Tab(new_profile(python=False), f"{server.url}/examples/curve_fit#token={ada.token}")
        tab.page.on("dialog", lambda confirmation: confirmation.accept())

        def try_to_share():
            tab.page.get_by_role("button", name="Share", exact=True).click()
            expect(tab.dialog).to_contain_text("It is kept until you delete it.")
            tab.dialog.get_by_role("button", name="Store and make a link").click()

        try_to_share()
        expect(tab.dialog).to_contain_text("Most is taken by files (7 MiB)")
        tab.page.keyboard.press("Escape")
        tab.page.get_by_role("button", name="Open Storage").click()
        rows = tab.dialog.get_by_role("listitem")
        expect(rows).to_have_count(50)
        expect(rows.first).to_contain_text("Only in the history of “Lab”")
        expect(rows.nth(1).get_by_role("button")).to_be_disabled()
        assert tab.dialog.get_by_role("list").evaluate("(list) => list.scrollHeight === list.clientHeight")
        assert not findings(tab)
        rows.first.get_by_label(f"Delete {NAME}").click()
        expect(tab.dialog).to_contain_text("You keep 4.5 MB of 8 MB")
        tab.dialog.get_by_label("Clear the history of Lab").click()
        tab.dialog.get_by_role("button", name="Jobs").click()
        for _ in range(2):
            tab.dialog.get_by_role("button", name="Smaller").click()
        expect(rows).to_have_count(1)
        assert len(lab.versions()) == 1
        tab.page.keyboard.press("Escape")
        try_to_share()
        expect(tab.dialog).to_contain_text("Kept until you delete it")
        tab.page.keyboard.press("Escape")

        tab.page.get_by_role("button", name="Jobs").click()
        tab.dialog.get_by_role("button", name="Older").click()
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("Sweep 0")
        tab.page.keyboard.press("Escape")

        owner = Tab(new_profile(python=False), f"{server.url}/examples/curve_fit#token={server.token}")
        owner.pick("This project", "Storage")
        owner.dialog.get_by_role("button", name="The whole server").click()
        expect(owner.dialog).to_contain_text("The disk has")
        assert not findings(owner)
        owner.dialog.get_by_role("button", name="Ada:").click()
        expect(owner.dialog.get_by_role("listitem").first).to_contain_text("Private")

        tab.pick("This project", "Storage")
        tab.dialog.get_by_label("Delete Lab").click()
        expect(tab.dialog).not_to_contain_text("Lab")
        assert lab.own().status_code == 410
        assert not owner.errors
