"""What a release stored opens whole. `support/releases.py` has the release itself write each folder."""

import json
import re
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from support.experiments import Remote
from support.people import PASSWORD, Stranger, problem
from support.releases import PROJECT, READ_DATA_SET, answer_to
from support.server import TORCHYARD, Server, checkout_environment, wait_until


@pytest.fixture(scope="module", params=["44ed852", pytest.param("44ed852 restored", marks=pytest.mark.long)])
def released(request, tmp_path_factory):
    """A server on a release's folder, and what it answered before any test changed a thing."""
    folder, flags = tmp_path_factory.mktemp("released"), []
    release, _, restored = request.param.partition(" ")
    zipfile.ZipFile(Path(__file__).parent / f"releases/{release}.zip").extractall(folder)
    then, data = json.loads((folder / "answers.json").read_text()), folder / "data"
    log = (data / "events.jsonl").read_text()
    with closing(sqlite3.connect(data / "torchyard.sqlite")) as database:
        with database:  # as if the server had been off for longer than the release kept things
            database.execute("update items set expires = 1 where expires is not null")
        (progress,) = database.execute("select checkpoint_step, steps from jobs where ended is null")
    if restored:  # as it was before any migration, and into PostgreSQL
        flags = ["--database-url", request.getfixturevalue("postgresql").new_database()]
        for command in (
            ["backup", "--data-dir", data],
            ["restore", "--data-dir", (data := folder / "new"), *flags],
        ):
            subprocess.run(
                [*TORCHYARD, *command, folder / "backup.zip"], env=checkout_environment(), check=True
            )
    with Server(*flags, TORCHYARD_DATA_DIR=str(data)) as server:
        now = [[token, path, answer_to(server, token, path)] for token, path, _ in then["answers"]]
        yield SimpleNamespace(
            server=server,
            data=data,
            log=log,
            progress=progress,
            then=then["answers"],
            now=now,
            **then["keys"],
        )


def without_additions(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def as_upgraded(then):
    """Nothing expires, and work is no longer in one browser."""
    text = re.sub('"expires": "[^"]+"', '"expires": null', json.dumps(then))
    return json.loads(text.replace("Your code is still in this browser", "Your projects are still yours"))


def test_every_stored_thing_is_answered_as_the_release_answered_it(released):
    assert sum(answer["status"] == 200 for _, _, answer in released.then) > 20
    for now, then in zip(released.now, released.then, strict=True):
        assert without_additions(now, then) == as_upgraded(then)


def test_an_unfinished_job_ends_with_the_losses_that_the_release_would_have_given(released):
    step, steps = released.progress
    assert 0 < step < steps

    def finished():
        job = released.server.http.get(f"/api/v1/jobs/{released.unfinished}").json()
        return job["ended"] and job

    job = wait_until(finished)
    assert (job["state"], len(job["losses"])) == ("finished", steps)
    assert job["losses"][-5:] == pytest.approx(released.last_losses, rel=1e-3)


def test_a_lesson_goes_on_with_its_link_and_its_students_tokens(released):
    ada = Stranger(released.server, Authorization=f"Bearer {released.student}")
    assert ada("POST", f"lessons/{released.lesson}/hand-in", PROJECT).json()["number"] == 3
    cy = Stranger(released.server).join({"urls": [f"#join={released.secret}"]}, "Cy")
    assert [lesson["id"] for lesson in cy("GET", "me").json()["lessons"]] == [released.lesson]


def test_a_member_keeps_their_token_id_and_name_and_chooses_a_password(released):
    link, newcomer = {"urls": [f"#join={released.secret}"]}, Stranger(released.server)
    ada = Stranger(released.server, Authorization=f"Bearer {released.student}")
    before = ada("GET", "me").json()
    assert not before["has_password"]
    assert problem(newcomer.try_to_join(link, "ada", PASSWORD)) == (409, "name-taken")
    assert Stranger(released.server, **ada.headers).join(link, "Ada", PASSWORD).id == before["id"]
    assert newcomer.sign_in("Ada").json()["id"] == before["id"]
    assert ada("GET", "me").json() == newcomer("GET", "me").json() == {**before, "has_password": True}


def test_an_experiment_goes_on_with_its_next_round(released):
    experiment = Remote(released.server, released.experiment)
    assert experiment.weights["w"].tolist() == [10, 10]
    key = experiment.join("late")
    assert experiment.start() == 2
    experiment.send(key, 2, {"w": torch.ones(2)}).raise_for_status()
    experiment.wait_for(2)
    assert experiment.weights["w"].tolist() == [1, 1]


def test_a_shares_secret_still_deletes_it(released):
    path, secret = f"/api/v1/shares/{released.share['id']}", released.share["secret"]
    assert (
        released.server.http.delete(path, headers={"Authorization": "", "Share-Secret": secret}).status_code
        == 204
    )
    assert released.server.http.get(path).status_code == 404


def test_data_sets_and_packages_are_still_offered(released, tmp_path):
    index = answer_to(released.server, "", "/runtime/BUILD/packages/index.json")["body"]
    assert without_additions(index["packages"]["gadgets"], released.package) == released.package
    (tmp_path / "main.py").write_text(READ_DATA_SET)
    environment = checkout_environment(TORCHYARD_DATA_DIR=str(released.data), TORCHYARD_DEVICE="cpu")
    assert (
        subprocess.check_output([*TORCHYARD, "run", tmp_path], env=environment, text=True)
        == released.data_set
    )


def test_the_log_is_added_to(released):
    log = released.data / "events.jsonl"
    assert Stranger(released.server)("GET", "jobs").status_code == 401
    wait_until(lambda: log.read_text() != released.log)
    assert log.read_text().startswith(released.log)
