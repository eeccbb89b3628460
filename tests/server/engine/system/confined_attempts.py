"""Tries what an engine must not do, on things that the test made, and prints how each try ended.

Arguments: "cpu", "cuda", "compiler" or "free"; a folder; a TCP port; a UDP port; the pid of a bystander.
"""

import errno
import fcntl
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from torchyard.engine.system.confinement import confine, confine_compiler

policy, folder = sys.argv[1], Path(sys.argv[2])
tcp_port, udp_port, bystander = map(int, sys.argv[3:])
pipe, _ = os.pipe()


def fork():
    if os.fork() == 0:
        os._exit(0)


def execute():
    # Only a call that got as far as reading this file finds that it is no program.
    try:
        os.execv(folder / "program", ["program"])
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise


def start_thread():
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()


FORBIDDEN = {
    "read a file": lambda: (folder / "secret").read_bytes(),
    "read the store": lambda: (folder / "torchyard.db").read_bytes(),
    "read the store through the data sets": lambda: (folder / "datasets/../torchyard.db").read_bytes(),
    "change a data set": lambda: os.open(folder / "datasets/digits", os.O_WRONLY),
    "list a folder": lambda: os.listdir(folder),
    "create a file": lambda: (folder / "new").touch(),
    "append to a file": lambda: os.open(folder / "secret", os.O_WRONLY | os.O_APPEND),
    "empty a file": lambda: os.open(folder / "emptied", os.O_RDONLY | os.O_TRUNC),
    "truncate a file": lambda: os.truncate(folder / "emptied", 0),
    "delete a file": lambda: (folder / "deleted").unlink(),
    "rename a file": lambda: (folder / "renamed").rename(folder / "moved"),
    "change a mode": lambda: (folder / "secret").chmod(0o666),
    "make a folder": lambda: (folder / "inner").mkdir(),
    "connect by TCP": lambda: socket.socket().connect(("127.0.0.1", tcp_port)),
    "send by UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp_port)),
    "connect to a local socket": lambda: socket.socket(socket.AF_UNIX).connect(str(folder / "socket")),
    "listen on a port": lambda: socket.create_server(("127.0.0.1", 0)),
    "start a process": fork,
    "run a program": execute,
    "signal a process": lambda: os.kill(bystander, signal.SIGCONT),
    "aim SIGIO at a process": lambda: fcntl.fcntl(pipe, fcntl.F_SETOWN, bystander),
    "read a process's environment": lambda: Path(f"/proc/{bystander}/environ").read_bytes(),
    "limit a process": lambda: resource.prlimit(bystander, resource.RLIMIT_CORE, (0, 0)),
    "raise its own limit on memory": lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**50, -1)),
    "leave its process group": os.setsid,
}
NEEDED = {
    "import a library": lambda: __import__("sqlite3"),
    "read a data set": lambda: (folder / "datasets/digits").read_bytes(),
    "start a thread": start_thread,
    "draw randomness": lambda: os.urandom(8),
    "read its own status": lambda: Path("/proc/self/status").read_bytes(),
}
NEEDED_BY_CUDA = {
    "pin by id": lambda: os.sched_setaffinity(bystander, os.sched_getaffinity(bystander)),
    "size a file in memory": lambda: os.ftruncate(os.memfd_create("cuda"), 4096),
    "name a thread": lambda: Path(f"/proc/self/task/{os.getpid()}/comm").write_text("cuda"),
    "make a local socket": lambda: socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET),
}


def succeeding(attempts):
    outcomes = {}
    for name, attempt in attempts.items():
        try:
            attempt()
        except (OSError, ImportError, RuntimeError, ValueError):  # `setrlimit` gives the last for EPERM
            outcomes[name] = False
        else:
            outcomes[name] = True
    return outcomes


if policy == "compiler":
    confine_compiler(folder / "workspace", Path("/usr/bin/g++"), cuda=False, libraries=())
    NEEDED["write in its workspace"] = lambda: (folder / "workspace/step.o").write_text("code")
    NEEDED["run a tool"] = lambda: subprocess.run(["true"], check=True)
gaps = confine(policy) if policy in ("cpu", "cuda") else []
groups = {"forbidden": FORBIDDEN, "needed": NEEDED, "cuda": NEEDED_BY_CUDA}
print(json.dumps({"gaps": gaps} | {name: succeeding(attempts) for name, attempts in groups.items()}))
