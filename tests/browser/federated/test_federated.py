"""People in browsers of their own train one model."""

import json
import re
from functools import partial

import pytest
import torch
from playwright.sync_api import expect

from browser.app.test_access import findings
from browser.sharing import MARKUP
from browser.tab import PATIENCE_MS, Tab
from safetensors.torch import load_file
from support.experiments import COEFFICIENTS, SCRIPT, Remote, check_round, data_of, start_native_member
from support.people import Stranger, make_link
from support.proxy import free_port, tls_proxy
from support.server import Server, wait_until

ASKING = f"""
import torch
from torch.yard import federated
from torchyard_client.federated import rest

model = torch.nn.Linear(1, 1, bias=False)
for attempt in range(3):
    try:
        if attempt == 0:
            rest.send("POST", "", name={MARKUP!r})
        experiment = federated.Experiment({MARKUP!r}, model)
        print("opened", experiment.id, model.weight.item())
        break
    except federated.Refused as refusal:
        print(attempt, refusal.reason)
"""

WITH_MY_DATA = """
import torch
from torch.yard import federated

model = torch.nn.Linear(10, 1)
experiment = federated.Experiment("in browsers", model, fresh=True, patience=5)
if experiment.is_manager:
    print(experiment.link, experiment.id, "opened")
else:
    x, y = torch.tensor(MINE["x"]), torch.tensor(MINE["y"])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    member = experiment.join(str(len(x)))
    for round in member.rounds():
        if (len(x), round.number) in ((40, 2), (90, 3)):
            print("training slowly")
            input()
        for _ in range(round.epochs):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
        member.send(len(x), [loss.detach()])
    print("weights", model.weight[0].tolist())
"""


def question_in(page):
    return page.get_by_role("alert").filter(has_text="This script wants")


def answer(tab, verb):
    question_in(tab.page).get_by_role("button", name=verb).click()


def test_a_script_waits_for_a_yes_and_the_page_then_runs_its_rounds(tab, server):
    tab.start(ASKING)
    expect(question_in(tab.page)).to_contain_text(f"open an experiment, “{MARKUP}”")
    answer(tab, "Refuse")
    tab.wait_for_output("1 not-permitted")
    assert "0 not-permitted" in tab.output
    assert MARKUP not in [each["name"] for each in server.http.get("/api/v1/experiments").json()]
    answer(tab, "Allow")
    experiment = Remote(server, re.search(r"opened (\w+)", tab.wait_for_end())[1])

    a, _, _ = map(experiment.join, (MARKUP, "b", "c"))
    expect(tab.page.get_by_test_id("experiment-progress")).to_have_text("3 members · 0 rounds finished")
    tab.page.get_by_role("button", name="Manage").click()
    tab.dialog.get_by_label("Epochs").fill("7")
    tab.dialog.get_by_role("button", name="Start a round").click()
    assert wait_until(lambda: experiment.state["round"])["epochs"] == 7
    experiment.send(a, 1, {"weight": torch.tensor([[2.5]])}, 12, [0.125])
    tab.page.once("dialog", lambda confirmation: confirmation.accept())
    tab.dialog.get_by_label("Remove b").click()
    expect(tab.dialog).to_contain_text("round 1 waits for 1")
    tab.dialog.get_by_role("button", name="End the round").click()
    expect(tab.dialog.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("waiting120.125")
    expect(tab.dialog.locator(".chart-legend b")).to_have_text("0.125")
    with tab.page.expect_download() as download:
        tab.dialog.get_by_role("button", name="Download weights").click()
    assert load_file(download.value.path())["weight"].item() == 2.5
    tab.page.keyboard.press("Escape")

    assert f"opened {experiment.id} 2.5" in tab.run()  # with no question

    tab.start(ASKING)  # another project
    expect(question_in(tab.page)).to_contain_text("which has 1 finished round. It could also begin it again")
    tab.stop()
    expect(question_in(tab.page)).to_have_count(0)
    tab.pick("This project", "Experiments")
    tab.dialog.get_by_text(MARKUP).click()
    tab.page.once("dialog", lambda confirmation: confirmation.accept())
    tab.dialog.get_by_role("button", name="Delete").click()
    expect(tab.dialog.get_by_text(MARKUP)).to_have_count(0)
    tab.page.keyboard.press("Escape")
    assert experiment("GET").status_code == 404


def wait_until_a_silent_member_expires(server, patience):
    other = Remote.open(server, {"weight": torch.zeros(1)}, patience=patience)
    other.join("silent")
    wait_until(lambda: other.members["silent"] == "expired")
    other("DELETE")


@pytest.mark.long
def test_three_browsers_and_a_native_member_recover_ten_coefficients(new_profile, server, tmp_path):
    first = new_profile()
    manager = Tab(first, f"{server.url}/examples/curve_fit#token={server.token}")
    manager.start(WITH_MY_DATA)
    answer(manager, "Allow")
    link, key = re.search(r"(http\S+) (\w+) opened", manager.wait_for_end()).groups()
    manager.page.close()
    experiment, tabs, invitation = Remote(server, key), {}, make_link(server)
    for samples in (40, 90, 250):
        if samples == 40:
            tab = Tab(first, link)
        else:
            tab = Tab(new_profile(), f"{link}#token={Stranger(server).join(invitation, str(samples)).token}")
        expect(tab.editor).to_contain_text("federated")
        tab.type_at_start(
            f"MINE = { {name: values.tolist() for name, values in data_of(samples).items()} }\n"
        )
        assert str(samples) not in experiment.members
        tab.start()
        answer(tab, "Join")
        tabs[samples] = tab

    with start_native_member(experiment, tmp_path, 160) as native:
        try:
            wait_until(lambda: list(experiment.members.values()) == ["waiting"] * 4, 120)
            for _ in range(5):
                before, number = experiment.weights, experiment.start(epochs=10, seconds=300)
                if number == 2:
                    tabs[40].wait_for_output("training slowly")
                    wait_until_a_silent_member_expires(server, patience=5)
                    tabs[40].page.get_by_test_id("prompt").press("Enter")
                if number == 3:
                    tabs[90].wait_for_output("training slowly")
                    tabs.pop(90).page.close()
                summary = experiment.wait_for(number)
                assert (summary["ending"], summary["missing"]) == ("complete", ["90"] * (number == 3))
                check_round(experiment, before, [160, *tabs], 10)
            stopped = tabs.pop(40)
            stopped.stop()
            wait_until(lambda: experiment.members["40"] in ("left", "expired"))
            experiment("POST", "end")
            assert native.wait(60) == 0
        finally:
            native.kill()
    final = experiment.weights["weight"][0]
    torch.testing.assert_close(final, COEFFICIENTS, rtol=0, atol=0.02)
    assert json.loads(re.search(r"weights (\[.*\])", tabs[250].wait_for_end())[1]) == final.tolist()
    assert not tabs[250].errors + stopped.errors


@pytest.mark.long
def test_the_example_invites_a_newcomer_who_adds_a_point(new_profile, own_server):
    host = Tab(new_profile(), f"{own_server.url}/examples/federated#token={own_server.token}")
    host.start()
    host.page.get_by_role("button", name="Invite people").click()
    answer(host, "Allow")
    host.page.get_by_role("button", name="Manage").click()
    host.dialog.get_by_role("button", name="Make a link").click()
    link = host.dialog.get_by_label("Link that also").input_value()

    guest = Tab(new_profile(), link)
    guest.dialog.get_by_label("Your name").fill("newcomer")
    guest.dialog.get_by_role("button", name="Join").click()
    expect(guest.dialog).to_have_count(0)
    guest.start()
    expect(question_in(guest.page)).to_contain_text(
        "“One curve together”, an experiment of the server's owner"
    )
    assert not findings(guest)
    answer(guest, "Join")
    guest.wait_for_output("You are newcomer")

    experiment = Remote(own_server, re.search("experiments/(\\w+)", link)[1])
    host.dialog.get_by_role("button", name="Start a round").click()
    first = experiment.wait_for(1)
    host.page.once("dialog", lambda confirmation: confirmation.accept())
    host.dialog.get_by_label("Remove Hill").click()
    expect(host.dialog.get_by_test_id("chart")).to_be_visible()
    assert not findings(host)
    host.page.keyboard.press("Escape")
    guest.canvas.click()
    host.page.get_by_role("button", name="Play 10 rounds").click()
    guest.wait_for_output("round  10")
    last = experiment.state["rounds"][-1]
    assert (len(first["updates"]), len(last["updates"]), last["samples"]) == (5, 4, first["samples"] - 20 + 1)
    assert not host.errors + guest.errors


@pytest.mark.long
def test_behind_a_proxy_a_notebook_manages_a_visitor_without_jspi_and_one_in_an_embed(new_profile, tmp_path):
    cells = ["%matplotlib inline", SCRIPT]
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": each} for each in cells]}
    port, new_profile = free_port(), partial(new_profile, ignore_https_errors=True)
    site = f"https://localhost:{port}/torch"
    with (
        Server("--public", "--url", site, "--data-dir", str(tmp_path / "data")) as server,
        tls_proxy(tmp_path, port, server),
    ):
        manager = Tab(new_profile(), f"{site}/examples/curve_fit#token={server.token}")
        manager.open_files({"main.ipynb": json.dumps(notebook).encode()})
        manager.start()
        answer(manager, "Allow")
        invitation = manager.page.get_by_test_id("cell-output").filter(has_text="Join at")
        link = re.search(r"http\S+/experiments/\w{32}", invitation.text_content())[0]
        plain = Tab(new_profile(jspi=False), link)
        plain.page.wait_for_url("**/s/*")
        share = plain.page.url
        plain.start()
        answer(plain, "Join")
        embed = Tab(new_profile(), share.replace("/s/", "/embed/"))
        embed.page.get_by_test_id("go-live").click()
        answer(embed, "Join")
        weights = []
        for tab in (manager, plain, embed):
            expect(tab.state).to_have_text("finished", timeout=PATIENCE_MS)
            printed = tab.page.locator("[data-testid=cell-output] pre").last.text_content()
            weights.append(json.loads(printed.rpartition("weights")[2]))
        assert weights[0] == weights[1] == weights[2] == pytest.approx(list(range(1, 11)), abs=0.01)
