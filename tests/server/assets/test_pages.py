import io
import re
import zipfile

import pytest

ID = "ab" * 16


def policy(response):
    directives = (part.split() for part in response.headers["content-security-policy"].split(";"))
    return {name: values for name, *values in directives}


def runtime(server, path, **headers):
    return server.http.get(f"/runtime/{server.health['build']}/{path}", headers=headers)


def test_the_page_names_its_build_and_its_files_load(server):
    page = server.http.get("/")
    assert server.health["build"] in page.text
    assert page.headers["cache-control"] == "no-cache"
    paths = re.findall(r'"(/assets/[^"]+)"', page.text)
    assert paths
    assert all(server.http.get(path).status_code == 200 for path in paths)


def test_the_page_runs_only_its_own_scripts_and_cannot_be_framed(server):
    page = server.http.get("/")
    assert policy(page)["script-src"] == ["'self'"]
    assert policy(page)["frame-ancestors"] == ["'none'"]
    assert page.headers["x-content-type-options"] == "nosniff"
    assert page.headers["referrer-policy"] == "no-referrer"


def test_the_sandbox_may_reach_only_the_runtime_and_its_own_run(server):
    rules = policy(server.http.get(f"/sandbox/{ID}"))
    assert rules["sandbox"] == ["allow-scripts"]
    assert rules["default-src"] == ["'none'"]
    assert rules["connect-src"] == [
        f"{server.url}/runtime/",
        f"{server.url}/api/v1/runs/{ID}/exchange",
        f"ws://127.0.0.1:{server.port}/api/v1/runs/{ID}/socket",
        f"{server.url}/api/v1/runs/{ID}/downloads/",
        f"{server.url}/api/v1/runs/{ID}/files/",
        f"{server.url}/api/v1/runs/{ID}/datasets/",
        f"{server.url}/api/v1/runs/{ID}/experiments/",
        f"{server.url}/api/v1/runs/{ID}/packages/",
    ]


@pytest.mark.parametrize("run_id", ["short", "AB" * 16, f"{ID}%20*", f"{ID}%0a"])
def test_a_sandbox_id_cannot_add_to_the_policy(server, run_id):
    assert server.http.get(f"/sandbox/{run_id}").status_code == 422


def test_runtime_files_are_immutable_and_compressed_for_those_who_ask(server):
    packed = runtime(server, "pyodide/pyodide.asm.wasm")
    plain = runtime(server, "pyodide/pyodide.asm.wasm", **{"Accept-Encoding": "gzip;q=0"})
    assert packed.headers["content-type"] == "application/wasm"
    assert "immutable" in packed.headers["cache-control"]
    assert int(packed.headers["content-length"]) < int(plain.headers["content-length"]) / 2
    assert packed.content == plain.content


def test_the_python_archive_holds_the_client_and_nothing_of_the_server(server):
    names = set(zipfile.ZipFile(io.BytesIO(runtime(server, "python.zip").content)).namelist())
    assert {"torch/__init__.py", "torchyard/wire/frames.py", "msgpack/__init__.py"} <= names
    assert "layer/torch/nn/modules/linear.py" in names
    ours = {name for name in names if name.startswith("torchyard/")}
    assert all(name.startswith(("torchyard/wire/", "torchyard/__init__.py")) for name in ours)


def test_torchvisions_source_is_kept_out_of_the_first_load(server):
    first, later = (
        zipfile.ZipFile(io.BytesIO(runtime(server, f"{name}.zip").content))
        for name in ("python", "torchvision")
    )
    assert not [name for name in first.namelist() if name.startswith("layer/torchvision")]
    assert {"torchvision/models/resnet.py", "LICENSE.torchvision"} <= set(later.namelist())
    assert not [name for name in later.namelist() if name.endswith(".so")]


def test_another_builds_files_and_paths_that_escape_are_not_found(server):
    assert "Reload" in server.http.get("/runtime/0123456789abcdef/sandbox.js").json()["detail"]
    for escape in ("%2e%2e/page/index.html", "..%2f..%2f..%2fpyproject.toml"):
        assert runtime(server, escape).status_code == 404
        assert server.http.get(f"/assets/{escape}").status_code == 404


def test_an_unknown_example_is_not_found(server):
    assert "no example 'nothing'" in server.http.get("/api/v1/examples/nothing").json()["detail"]
    page = server.http.get("/examples/nothing")
    assert (page.status_code, page.text) == (404, server.http.get("/").text)
