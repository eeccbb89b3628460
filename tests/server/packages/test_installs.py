"""Who can have a real server fetch a package."""

import json

import pytest

from support.index import PackageIndex
from support.people import Stranger, make_link, problem
from support.server import Server, wait_until
from torchyard.packages.libraries import TESTED


@pytest.mark.long
def test_only_a_runs_ticket_fetches_and_its_own_names_need_a_permit(tmp_path):
    with (
        PackageIndex(tmp_path) as index,
        Server("--public", TORCHYARD_DATA_DIR=str(tmp_path / "data"), **index.variables) as server,
    ):
        wheel = index.pages[index.add("secret")]
        index.add("einops", TESTED["einops"])

        def post(run, path, body=""):
            headers = {"Origin": "null", "Authorization": ""}
            return server.http.post(
                f"/api/v1/runs/{run['id']}/{path}", content=run["ticket"] + body, headers=headers
            )

        def ask(run, name):
            body = json.dumps({"requirements": [name]})
            return wait_until(
                lambda: (it := post(run, "packages/plan", body).json())["state"] != "working" and it
            )

        ada, visitor = Stranger(server).join(make_link(server), "Ada"), Stranger(server)
        run, visit = ada.start_run().json(), visitor.start_run().json()
        assert (
            post(run | {"ticket": visit["ticket"]}, "packages/plan", '{"requirements": []}').status_code
            == 404
        )
        assert problem(post(run, "packages/plan", '{"requirements": "secret"}')) == (422, "invalid-request")
        assert post(run, "packages/plan", " " * 2**20).status_code == 413
        assert "nothing new for visitors" in ask(visit, "einops")["plan"]["errors"]["einops"]

        permit = f"runs/{run['id']}/download-permit"
        assert ask(run, "secret") == {"state": "asking"}
        question = ada("GET", permit).json()
        assert question["url"] == "https://package.index/simple/secret/"
        ada("PUT", permit, {"host": question["host"], "allowed": False})
        assert ask(run, "secret")["kind"] == "not-permitted"
        assert not index.seen

        assert ask(run, "einops")["plan"]["wheels"] == ask(visit, "einops")["plan"]["wheels"] != []
        ada("PUT", permit, {"host": question["host"], "allowed": True})
        (found,) = ask(run, "secret")["plan"]["wheels"]
        assert post(run, f"downloads/files/{found['sha256']}?start=0&count={found['size']}").content == wheel
        refusal = post(run, "downloads/ask", '{"url": "https://pypi.org/simple/secret/"}').json()
        assert refusal["kind"] == "not-listed"
