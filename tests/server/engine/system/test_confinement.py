"""Each denial is shown against files, sockets and a process that the test itself made."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.server import checkout_environment, wait_until
from torchyard.cli import serving
from torchyard.cli.errors import CommandError
from torchyard.engine.system import confinement
from torchyard.settings import Settings
from torchyard.wire.datasets import FOLDER_VARIABLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines engines")


def attempt_everything(policy):
    with (
        tempfile.TemporaryDirectory() as name,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as local,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        folder = Path(name)
        (folder / "datasets").mkdir()
        (folder / "workspace").mkdir()
        for file in ("torchyard.db", "datasets/digits", "secret", "emptied", "deleted", "renamed", "program"):
            (folder / file).write_text("content")
        (folder / "program").chmod(0o700)
        udp.bind(("127.0.0.1", 0))
        local.bind(str(folder / "socket"))
        local.listen()

        def snapshot():
            outside = (path for path in folder.iterdir() if path.name != "workspace")
            return {path.name: (path.stat().st_size, path.stat().st_mode) for path in outside}

        before = snapshot()
        targets = [folder, tcp.getsockname()[1], udp.getsockname()[1], bystander.pid]
        command = [
            sys.executable,
            Path(__file__).with_name("confined_attempts.py"),
            policy,
            *map(str, targets),
        ]
        environment = checkout_environment(**{FOLDER_VARIABLE: str(folder / "datasets")})
        report = json.loads(subprocess.check_output(command, env=environment))
        if report["gaps"]:
            pytest.skip(" ".join(report["gaps"]))
        return report | {"untouched": snapshot() == before}


def test_every_attempt_succeeds_in_a_free_process():
    report = attempt_everything("free")
    assert [name for name, succeeded in report["forbidden"].items() if not succeeded] == []
    assert not report["untouched"]


@pytest.mark.parametrize("policy", ["cpu", "cuda"])
def test_a_confined_process_is_denied_every_one(policy):
    report = attempt_everything(policy)
    assert [name for name, succeeded in report["forbidden"].items() if succeeded] == []
    assert report["untouched"]
    assert report["needed"] == dict.fromkeys(report["needed"], True)
    assert report["cuda"] == dict.fromkeys(report["cuda"], policy == "cuda")


def test_the_compiler_may_also_start_tools_and_write_in_its_workspace_but_reads_no_data_set():
    attempt_everything("cpu")  # which skips where the kernel cannot confine
    report = attempt_everything("compiler")
    succeeded = [name for name, succeeded in report["forbidden"].items() if succeeded]
    assert succeeded == ["change a mode", "start a process"]  # the first only seems to
    assert report["untouched"]
    assert [name for name, succeeded in report["needed"].items() if not succeeded] == ["read a data set"]


def test_a_joining_replica_can_make_files_in_shared_memory_but_list_none_and_soon_not_that():
    program = """if True:
        import concurrent.futures, json, os, tempfile
        from torchyard.engine.system.confinement import confine_files, kernel
        def make(): os.unlink(tempfile.mkstemp(dir="/dev/shm")[1])
        def can(act): return earlier.submit(act).exception() is None
        earlier = concurrent.futures.ThreadPoolExecutor(1)  # its thread starts at the first use
        gaps = confine_files("cuda", tcp=True, shared_memory=True)
        joining = [can(make), can(lambda: os.listdir("/dev/shm"))]
        confine_files("cuda", tcp=True)
        if gaps or kernel.syscall(444, None, 0, 1) < 8:  # such a Landlock leaves running threads alone
            earlier = concurrent.futures.ThreadPoolExecutor(1)
        print(json.dumps([gaps, *joining, can(make)]))
    """
    gaps, *able = json.loads(
        subprocess.check_output([sys.executable, "-c", program], env=checkout_environment())
    )
    if gaps:
        pytest.skip(" ".join(gaps))
    assert able == [True, False, False]


def test_a_servers_engines_are_confined_and_hold_only_their_own_socket(server):
    if not server.health["confined"]:
        pytest.skip("this kernel cannot confine engines")
    oldest = Path(f"/proc/{server.engine_pids()[0]}")
    wait_until(lambda: "Seccomp:\t2" in (oldest / "status").read_text())
    held = [os.readlink(link) for link in (oldest / "fd").iterdir()]
    kinds = sorted(target.partition(":")[0] for target in held if not target.startswith("/proc/"))
    assert kinds == ["/dev/null", "pipe", "pipe", "socket"]
    assert (oldest / "maps").read_text().count(
        "/dev/zero (deleted)"
    ) == 1  # its own page, and no other engine's
    assert b"TORCHYARD" not in (oldest / "environ").read_bytes()


def test_a_data_folder_among_the_libraries_is_reported(monkeypatch):
    monkeypatch.setattr(confinement.resource, "setrlimit", lambda *_: None)
    for means in (confinement.landlock, confinement.seccomp):
        monkeypatch.setattr(means, "restrict", lambda **_: None)
    monkeypatch.setenv(FOLDER_VARIABLE, "/usr/lib/torchyard/datasets")
    (gap,) = confinement.confine("cpu")
    assert "can read the data folder" in gap


@pytest.mark.parametrize(
    ("host", "gaps", "allowed", "refused"),
    [
        ("0.0.0.0", ["No sandbox."], False, True),
        ("0.0.0.0", ["No sandbox."], True, False),
        ("0.0.0.0", [], False, False),
        ("127.0.0.1", ["No sandbox."], False, False),
    ],
)
def test_unconfined_engines_are_served_beyond_loopback_only_with_the_flag(host, gaps, allowed, refused):
    settings = Settings("token", host, 0, "cpu", allow_unconfined=allowed)
    with pytest.raises(CommandError, match=r"No sandbox.*--allow-unconfined") if refused else nullcontext():
        serving._check_confinement(settings, SimpleNamespace(confinement_gaps=gaps))


def test_a_kernel_without_landlock_is_reported_and_seccomp_still_applies(monkeypatch):
    def unsupported(*_):
        raise OSError(38, "Function not implemented")

    applied = []
    monkeypatch.setattr(confinement.resource, "setrlimit", lambda *_: None)
    monkeypatch.setattr(confinement.landlock, "syscall", unsupported)
    monkeypatch.setattr(confinement.seccomp, "restrict", lambda cuda: applied.append(cuda))
    (gap,) = confinement.confine("cpu")
    assert "read and write your files" in gap
    assert "Linux 5.13" in gap
    assert applied == [False]
