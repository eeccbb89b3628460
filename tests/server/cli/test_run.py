"""`torchyard run` beside `python`, on the same scripts."""

import os
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from support.server import TORCHYARD, checkout_environment, children, processes, wait_until
from torchyard.cli.running import _find_entry

RUN = (*TORCHYARD, "run")

TRAINING = """
import torch
torch.manual_seed(0)
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
x = torch.randn(8, 3)
for step in range(5):
    loss = (model(x) - x.sum(1, keepdim=True)).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, loss.item())
"""

SURROUNDINGS = """
import os, sys
import helper
print(__name__, __file__, sys.argv, os.getcwd(), sys.path[0], helper.ANSWER)
print(input().upper(), sys.stdin.read())
print("to stderr", file=sys.stderr)
sys.exit(3)
"""
LONG_OPERATION = """
import torch
image = torch.ones(1, 1, 1500, 1500)
print(image.sum().item(), flush=True)
torch.max_pool2d(image, 750, 1).sum().item()
"""


def execute(*command, cwd, stdin="", **variables):
    environment = checkout_environment(TORCHYARD_DEVICE="cpu") | variables
    done = subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def start(script, folder):
    (folder / "main.py").write_text(script)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = checkout_environment(TORCHYARD_DEVICE="cpu")
    return subprocess.Popen(
        [*RUN, "main.py"], cwd=folder, env=environment, text=True, process_group=0, **pipes
    )


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """A folder with a training script, and how native PyTorch runs it."""
    folder = tmp_path_factory.mktemp("training")
    (folder / "train.py").write_text(TRAINING)
    native = execute(sys.executable, "train.py", cwd=folder)
    assert native[1].count("\n") == 5
    return folder, native


@pytest.fixture
def proxy_without_websockets(server):
    """A link to the server through a proxy that forwards plain requests only, and the paths that it saw."""
    paths = []

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            paths.append(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {"Authorization": self.headers.get("Authorization", "")}
            url = server.url + self.path
            answer = httpx.request(
                self.command, url, content=body, headers=headers, trust_env=False, timeout=60
            )
            self.send_response(answer.status_code)
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}/#token={server.token}", paths
        proxy.shutdown()


def test_training_on_an_engine_of_its_own_prints_what_python_prints(training):
    folder, native = training
    assert execute(*RUN, "train.py", cwd=folder) == native


def test_training_on_a_server_prints_what_python_prints(training, server):
    folder, native = training
    assert execute(*RUN, ".", "--server", server.link, cwd=folder) == native


def test_training_falls_back_on_http_where_websockets_are_refused(training, proxy_without_websockets):
    (folder, native), (link, paths) = training, proxy_without_websockets
    assert execute(*RUN, "train.py", cwd=folder, TORCHYARD_SERVER=link) == native
    assert any(path.endswith("/exchange") for path in paths)


def test_a_script_sees_the_surroundings_that_python_gives_it(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/main.py").write_text(SURROUNDINGS)
    (tmp_path / "project/helper.py").write_text("ANSWER = 42")
    arguments, given = ("--frames", "two words", "--", "-h"), {"cwd": tmp_path, "stdin": "one\ntwo\n"}
    native = execute(sys.executable, "project/main.py", *arguments, **given)
    assert native[0] == 3
    assert execute(*RUN, "project", "--", *arguments, **given) == native


@pytest.mark.parametrize(
    "script",
    [
        "def divide():\n    return 1 / 0\nprint('before')\ndivide()",
        "def broken(:",
        "raise SystemExit('with a message')",
        "import atexit, torch\natexit.register(lambda: print(torch.ones(2).sum().item()))",
    ],
)
def test_a_script_ends_as_it_does_under_python(tmp_path, script):
    (tmp_path / "main.py").write_text(script)
    assert execute(*RUN, "main.py", cwd=tmp_path) == execute(sys.executable, "main.py", cwd=tmp_path)


def test_frames_limits_the_frame_loop(tmp_path):
    (tmp_path / "main.py").write_text("def update():\n    print('update')\ndef draw():\n    print('draw')")
    assert execute(*RUN, "main.py", "--frames", "2", cwd=tmp_path) == (0, "update\ndraw\n" * 2, "")


def test_ctrl_c_interrupts_a_long_operation_and_ends_the_engine(tmp_path):
    with start(LONG_OPERATION, tmp_path) as running:
        running.stdout.readline()
        (engine,) = children(running.pid)
        os.killpg(running.pid, signal.SIGINT)
        assert running.wait(30) == -signal.SIGINT
        assert running.stderr.read().endswith("KeyboardInterrupt\n")
    assert engine not in processes()


def test_a_script_that_catches_ctrl_c_keeps_its_tensors(tmp_path):
    script = """
import time, torch
kept = torch.ones(3)
try:
    print(kept.sum().item(), flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    print((kept * 2).sum().item())
"""
    with start(script, tmp_path) as running:
        running.stdout.readline()
        os.killpg(running.pid, signal.SIGINT)
        assert (running.stdout.read(), running.wait(30)) == ("6.0\n", 0)


def test_a_killed_engine_is_explained(tmp_path):
    script = "import torch\nprint(torch.ones(1).item(), flush=True)\ninput()\nprint(torch.rand(1).item())"
    with start(script, tmp_path) as running:
        running.stdout.readline()
        os.kill(*children(running.pid), signal.SIGKILL)
        _, errors = running.communicate("\n", timeout=30)
    assert running.returncode == 1
    assert "The engine was killed (SIGKILL)" in errors


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere an engine ends after its operation")
def test_the_engine_does_not_outlive_a_killed_script(tmp_path):
    with start(LONG_OPERATION, tmp_path) as running:
        running.stdout.readline()
        (engine,) = children(running.pid)
        running.kill()
    wait_until(lambda: engine not in processes(), 20)


def test_an_unknown_device_is_explained(training):
    status, output, errors = execute(*RUN, "train.py", cwd=training[0], TORCHYARD_DEVICE="abacus")
    assert (status, output) == (2, "")
    assert "'abacus' is not one of" in errors


def test_a_path_that_names_no_script_is_a_usage_error(tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).touch()
    for path, complaint in (("missing.py", "no such file"), (".", "holds a.py, b.py")):
        status, _, errors = execute(*RUN, path, cwd=tmp_path)
        assert status == 2
        assert complaint in errors


def test_a_bad_link_is_explained_without_showing_the_token(training, server):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        links = {
            f"{server.url}/#mistaken": "the whole link",
            server.url: "The token is missing",
            f"{server.url}/#token=mistaken": "The token is missing or wrong",
            f"http://127.0.0.1:{unserved.getsockname()[1]}/#token=mistaken": "Is `torchyard serve` running?",
        }
        for link, complaint in links.items():
            status, output, errors = execute(*RUN, "train.py", "--server", link, cwd=training[0])
            assert (status, output) == (1, "")
            assert complaint in errors
            assert "mistaken" not in errors
            assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("beside", "entry"), [("utils.py", "lab.ipynb"), ("train.py", "train.py"), ("main.py", "main.py")]
)
def test_a_folders_notebook_goes_before_its_helpers(tmp_path, beside, entry):
    for name in ("lab.ipynb", beside):
        (tmp_path / name).touch()
    assert _find_entry(tmp_path).name == entry
