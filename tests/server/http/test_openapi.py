"""The OpenAPI description, and Schemathesis's search for server errors through it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support import rest_types
from support.experiments import Remote
from support.jobs import noisy_training
from support.server import Server

# Real ids, so that the search gets past "no such job"; and no waiting, so that it gets on.
CONFIGURATION = """
[[operations]]
include-path-regex = "jobs/"
exclude-method = "DELETE"
parameters = {{ job_id = "{job}", wait = 0 }}

[[operations]]
include-path-regex = "shares/"
exclude-method = "DELETE"
parameters = {{ share_id = "{share}" }}

[[operations]]
include-path-regex = "experiments/"
exclude-method = "DELETE"
parameters = {{ experiment_id = "{experiment}", key = "{key}" }}
"""


def search(server, folder, *options):
    job = server.http.post("/api/v1/submit?wait=60", json=noisy_training(3)).json()["id"]
    share = server.http.post("/api/v1/shares", json={"files": {"main.py": ""}}).json()["id"]
    experiment = Remote.open(server, {"w": torch.zeros(2)}, patience=3600)
    ids = {"job": job, "share": share, "experiment": experiment.id, "key": experiment.join("a")}
    (folder / "schemathesis.toml").write_text(CONFIGURATION.format(**ids))
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.token}", "--checks", checks, "--seed", "1"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60", *options]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in server.output
    return int(re.search(r"(\d+) generated", done.stdout)[1])


def test_the_page_loads_nothing_from_elsewhere_and_every_reference_resolves(server):
    files = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', server.http.get("/api/v1/docs").text)
    assert len(files) == 3
    assert all(server.http.get(f"/api/v1/{name}").status_code == 200 for name in files)
    description = server.http.get("/api/v1/openapi.json")
    references = set(re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', description.text))
    assert (
        {"Problem", "WholeJob", "Binary"} <= references <= description.json()["components"]["schemas"].keys()
    )


def test_the_description_and_the_guard_agree_on_what_needs_the_token(server):
    for path, operations in server.http.get("/api/v1/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            answer = server.http.request(method, re.sub("{.*}", "x", path), headers={"Authorization": ""})
            assert (answer.status_code != 401) == ({} in operation.get("security", [])), (method, path)


def test_a_short_search_finds_no_server_error(server, tmp_path):
    options = [
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "8",
        "--include-path-regex",
        "submit|jobs|shares",
    ]
    assert search(server, tmp_path, *options) > 50


@pytest.mark.long
def test_a_long_search_finds_no_server_error(tmp_path):
    generous = {
        f"TORCHYARD_{name}": "100000" for name in ("SHARES_A_MINUTE", "JOBS_A_MINUTE", "UNFINISHED_JOBS")
    }
    with Server("--data-dir", str(tmp_path / "data"), TORCHYARD_JOB_SECONDS="1", **generous) as server:
        assert search(server, tmp_path, "--max-examples", "50") > 1000


def test_the_pages_types_are_those_of_the_description(server):
    assert rest_types.PATH.read_text() == rest_types.generate(server), "Run scripts/rest-types."
