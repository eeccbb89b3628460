"""Has a release fill a data folder, and keeps that folder with what the release then answered about it.

    PYTHONPATH=server:tests python -m support.releases CHECKOUT tests/server/releases/NAME.zip

CHECKOUT is the release's, with its page built.
"""

import base64
import hashlib
import io
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from support.experiments import Remote
from support.jobs import job, noisy_training, op
from support.mirror import make_wheel
from support.people import Stranger, make_link, secret_of
from support.server import ROOT, TORCHYARD, Server, checkout_environment, wait_until

SITE = "http://localhost:8000"
PROJECT = {
    "files": {"main.py": "print('é😀')\r\n", "data/x.bin": {"base64": "AAH+/w=="}},
    "entry": "main.py",
    "args": ["--fast"],
}
READ_DATA_SET = (
    "import torch; print({name: each.tolist() for name, each in torch.yard.dataset('table').items()})"
)
_KEEP = {f"TORCHYARD_{kind}_DAYS": "30000" for kind in ("SHARE", "JOB", "EXPERIMENT")}


def answer_to(server, token, path):
    """What a GET gives, in a form that does not depend on the port or on when an archive was made."""
    path = path.replace("BUILD", server.health["build"])
    answer = server.http.get(path, headers={"Authorization": token and f"Bearer {token}"})
    kind = answer.headers["content-type"]
    if "json" in kind:
        body = json.loads(answer.text.replace(server.url, SITE))
    elif kind == "application/zip":
        archive = zipfile.ZipFile(io.BytesIO(answer.content))
        body = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}
    else:
        body = hashlib.sha256(answer.content).hexdigest()
    return {"status": answer.status_code, "body": body}


def _post(server, path, body):
    return server.http.post(f"/api/v1/{path}", json=body).raise_for_status().json()


def _add_shares(server, keys):
    Image.new("RGB", (12, 6), "teal").save(preview := io.BytesIO(), "PNG")
    recording = (ROOT / "tests/browser/samples/recording-v1.gz").read_bytes()
    whole = PROJECT | {
        "title": "A share",
        "preview": {"base64": base64.b64encode(preview.getvalue()).decode()},
        "recording": {"base64": base64.b64encode(recording).decode(), "version": 1},
    }
    keys["share"], pinned = _post(server, "shares", whole), _post(server, "shares", PROJECT)
    server.http.put(f"/api/v1/shares/{pinned['id']}/pin").raise_for_status()
    yield server.token, "shares"
    yield "", f"shares/{pinned['id']}"
    yield from (("", f"shares/{keys['share']['id']}{part}") for part in ("", "/recording", "/preview"))


def _add_a_class(server, keys):
    lesson, seats = make_link(server, "lessons", instructions="Choose lr.", **PROJECT), make_link(server)
    ada, ben = Stranger(server).join(lesson, "Ada"), Stranger(server).join(seats, "Ben")
    keys |= {"lesson": lesson["id"], "secret": secret_of(lesson), "student": ada.token}
    path, chart = (
        f"lessons/{lesson['id']}",
        {"name": "loss", "steps": [0, 1], "values": ["NaN", 0.25], "logged": 2},
    )
    for rate in (1, 2):
        work = PROJECT | {"files": {"main.py": f"lr = {rate}"}, "charts": [chart]}
        ada("POST", f"{path}/hand-in", work).raise_for_status()
    server.http.patch(
        f"/api/v1/links/{seats['id']}/members/{ben.id}", json={"removed": True}
    ).raise_for_status()
    yield ben.token, "me"
    yield from ((ada.token, each) for each in ("me", f"{path}/exercise", f"{path}/hand-in"))
    owners = ("links", f"links/{lesson['id']}", f"links/{seats['id']}", f"{path}/hand-ins/{ada.id}/1")
    yield from ((server.token, each) for each in (*owners, f"{path}/table.csv", f"{path}/work.zip"))


def _add_an_experiment(server, keys):
    experiment = Remote.open(server, {"w": torch.zeros(2)}, name="study")
    experiment("PUT", "project", json=PROJECT).raise_for_status()
    members = {samples: experiment.join(str(samples)) for samples in (1, 3)}
    number = experiment.start()
    for samples, key in members.items():
        experiment.send(
            key, number, {"w": torch.full((2,), 4.0 * samples)}, samples, [0.5]
        ).raise_for_status()
    experiment.wait_for(number)
    keys["experiment"] = experiment.id
    yield from (
        (server.token, f"experiments{part}")
        for part in ("", f"/{experiment.id}", f"/{experiment.id}/weights")
    )


def _add_jobs(server, keys):
    done = _post(server, "submit?wait=60", noisy_training(20))
    failed = _post(server, "submit?wait=60", job(op("torch.ones", [-1])))
    assert (done["state"], failed["state"]) == ("finished", "failed")
    yield from ((server.token, f"jobs/{done['id']}{part}") for part in ("", "/weights", "/outputs"))
    yield server.token, f"jobs/{failed['id']}"


def _leave_a_job_unfinished(server, keys):
    body = noisy_training(4000)
    whole = _post(server, "submit?wait=60", body)
    keys["last_losses"] = whole["losses"][-5:]
    server.http.delete(f"/api/v1/jobs/{whole['id']}").raise_for_status()
    keys["unfinished"] = _post(server, "submit", body)["id"]
    wait_until(lambda: server.http.get(f"/api/v1/jobs/{keys['unfinished']}").json()["step"] > 1000)


def write(checkout, destination, folder):
    variables = {"PYTHONPATH": f"{checkout}/server", "TORCHYARD_DATA_DIR": str(folder / "kept/data"), **_KEEP}
    variables["TORCHYARD_CHECKPOINT_SECONDS"] = "0.05"

    def command(*words):
        environment = checkout_environment(**variables)
        return subprocess.check_output([*TORCHYARD, *words], env=environment, cwd=folder, text=True)

    np.savez(folder / "table.npz", x=np.arange(6, dtype=np.float32).reshape(3, 2), y=np.arange(3))
    (folder / "main.py").write_text(READ_DATA_SET)
    command("datasets", "add", "table", "table.npz")
    command("packages", "add", "--no-compile", make_wheel(folder, "gadgets", requires=["numpy"]))
    keys = {"data_set": command("run", "main.py")}
    with Server(**variables) as server:
        parts = (_add_shares, _add_a_class, _add_an_experiment, _add_jobs)
        requests = [(token, f"/api/v1/{path}") for part in parts for token, path in part(server, keys)]
    with Server(**variables) as server:  # which knows only what was stored
        index = answer_to(server, "", "/runtime/BUILD/packages/index.json")["body"]
        keys["package"] = index["packages"]["gadgets"]
        requests.append(("", f"/runtime/BUILD/packages/{keys['package']['path']}"))
        answers = [[token, path, answer_to(server, token, path)] for token, path in requests]
        _leave_a_job_unfinished(server, keys)
    (folder / "kept/answers.json").write_text(json.dumps({"keys": keys, "answers": answers}, indent=1))
    shutil.make_archive(destination.removesuffix(".zip"), "zip", folder / "kept")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]).resolve(), sys.argv[2], Path(scratch))
