"""What befalls a class: a browser without JSPI, a phone, new code behind the link, and two ways to manage."""

import re

import pytest
import torch
from playwright.sync_api import expect

from browser.federated.test_federated import answer
from browser.tab import Tab
from support.experiments import Remote
from support.server import wait_until

pytestmark = pytest.mark.long

WAITING = """
import itertools, time, torch
from torch.yard import federated

member = federated.Experiment("any", torch.nn.Linear(1, 1, bias=False), join={key!r}).join("W" * 40)
slept, sleep = [], time.sleep
time.sleep = lambda seconds: (slept.append(seconds), sleep(seconds))
polls, poll = itertools.count(1), member.poll
member.poll = lambda: print("poll", next(polls)) or poll()
for round in member.rounds():
    print("spun for", sum(slept), "seconds")
"""


def test_a_member_on_a_phone_without_jspi_waits_without_spinning_and_reloads_into_new_code(
    new_profile, server
):
    experiment = Remote.open(
        server, {"weight": torch.zeros(1, 1)}, name="An experiment with a name of some length"
    )
    project = {"files": {"main.py": WAITING.format(key=experiment.id)}}
    link = experiment("PUT", "project", json=project).json()["link"]
    phone = new_profile(jspi=False, viewport={"width": 360, "height": 740})
    tab = Tab(phone, f"{link}#token={server.token}")
    tab.start()
    answer(tab, "Join")
    tab.wait_for_output("poll 15")  # the pauses between so many come to seconds
    experiment.start()
    tab.wait_for_output("seconds")
    assert float(re.search(r"spun for (\S+)", tab.output)[1]) < 0.5

    progress = tab.page.get_by_test_id("experiment-progress")
    expect(progress).to_contain_text("round 1 waits for 1")
    assert progress.evaluate("text => text.scrollWidth <= text.clientWidth")
    tab.page.get_by_role("button", name="Manage").click()
    state = tab.dialog.get_by_text("training", exact=True).bounding_box()
    assert state["x"] + state["width"] < tab.dialog.get_by_label("Remove W").bounding_box()["x"]

    for number in range(30):
        experiment.join(f"student {number}")
    members = tab.dialog.get_by_role("region", name="Members")
    expect(members).to_contain_text("student 29")
    assert members.bounding_box()["height"] < 740 / 2

    experiment("PUT", "project", json={"files": {"main.py": "# the next lesson"}})
    tab.page.reload()
    expect(tab.editor).to_contain_text("the next lesson")
    assert not tab.errors
    experiment("DELETE")


def test_the_example_stops_when_manage_ends_it_and_keeps_its_rounds_when_run_again(new_profile, own_server):
    host = Tab(new_profile(), f"{own_server.url}/examples/federated#token={own_server.token}")
    host.start()
    host.page.get_by_role("button", name="Invite people").click()
    answer(host, "Allow")
    host.wait_for_output("Manage, above")
    experiment = Remote(own_server, re.search(r"experiments/(\w{32})", host.output)[1])
    experiment.join("slow")
    play = host.page.get_by_role("button", name="Play 10 rounds")
    play.click()
    wait_until(lambda: experiment.state["round"])
    experiment("POST", "end")
    experiment("DELETE", "members", params={"name": "slow"})
    host.wait_for_output("has been ended")
    ended = experiment.state
    assert (ended["over"], ended["round"]) == (True, None)
    play.click()
    experiment.wait_for(ended["finished"] + 1)
    host.stop()

    wait_until(lambda: not experiment.state["round"])
    played = experiment.state["rounds"]
    host.start()
    host.page.get_by_role("button", name="Invite people").click()
    host.wait_for_output("Manage, above")
    assert (experiment.state["generation"], experiment.state["rounds"]) == (1, played)
    host.page.get_by_role("button", name="Start again").click()
    wait_until(lambda: experiment.state["generation"] == 2 and len(experiment.members) == 4)
    play.click()
    experiment.wait_for(1)
    host.stop()
    listed = {each["name"]: each["id"] for each in own_server.http.get("/api/v1/experiments").json()}
    past = Remote(own_server, listed["One curve together (run 1)"])
    assert past.state["rounds"] == played
    past("DELETE")
    experiment("DELETE")
