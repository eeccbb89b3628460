import pytest

from support.links import Run

ID = "1" * 32


def test_a_page_from_another_build_is_told_to_reload(server):
    answer = server.http.post("/api/v1/runs", json={"id": ID, "build": "0123456789abcdef"})
    assert answer.status_code == 409
    assert answer.json()["type"].endswith("stale-build")
    assert "Reload" in answer.json()["detail"]


def test_a_runs_id_cannot_be_taken_over(server):
    with Run(server) as run:
        answer = server.http.post("/api/v1/runs", json={"id": run.id, "build": server.health["build"]})
    assert answer.status_code == 409
    assert run.ticket not in answer.text


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        pytest.param(b"", 400, "not valid JSON", id="empty"),
        pytest.param(b"\xff\xfe\xfd", 400, "not valid JSON", id="binary"),
        pytest.param(b"[" * 4000, 400, "JSON", id="deep"),
        pytest.param(b"[]", 422, "JSON object", id="list"),
        pytest.param(b'{"id": 5}', 422, "32 lowercase hex digits", id="id"),
        pytest.param(b" " * 5000, 413, "limit of 4096 bytes", id="large"),
        pytest.param([b" " * 3000] * 2, 413, "limit of 4096 bytes", id="large and chunked"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(server, body, status, complaint):
    answer = server.http.post("/api/v1/runs", content=body)
    assert (answer.status_code, answer.json()["status"]) == (status, status)
    assert complaint in answer.json()["detail"]


def test_stopping_a_run_that_is_gone_is_no_error(server):
    assert server.http.delete(f"/api/v1/runs/{ID}").status_code == 204


def test_a_wrong_method_is_a_problem_too(server):
    answer = server.http.get("/api/v1/runs")
    assert (answer.status_code, answer.headers["allow"]) == (405, "POST")
    assert answer.headers["content-type"] == "application/problem+json"


def test_the_api_describes_itself(server):
    assert "/api/v1/submit" in server.http.get("/api/v1/openapi.json").json()["paths"]
