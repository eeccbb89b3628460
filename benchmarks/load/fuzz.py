"""Seeded nonsense at every door: messages and programs for the engine, frames for the relay, and REST jobs.

An engine may die of it, or be ended at a limit. The server must go on, and never answer with status 500.
A crash is reported with the call that caused it.
"""

import http.client
import json
import random
import re
from collections import Counter, deque
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

import msgpack

from benchmarks.load import batches
from benchmarks.load.client import Client, Handle, Refused, Site, transports
from benchmarks.load.models import MODELS, Trainer, program_of
from benchmarks.load.rig import Finding, Subject
from torchyard.wire import VERSION, frames, messages
from torchyard.wire.connection import ConnectionLost

LIMITS = {
    "TORCHYARD_OPERATION_SECONDS": "0.5",
    "TORCHYARD_ENGINE_MEMORY_MIB": "200",
    "TORCHYARD_THREADS": "1",
    "TORCHYARD_JOB_SECONDS": "1",
}
"""For the server, so that nonsense which happens to be valid does not take long."""

_BATCH = 500
_BATCHES_A_RUN = 20
_FIRST_SCRATCH_ID = 1000
_NUMBERS = [
    0,
    0,
    1,
    1,
    -1,
    2,
    3,
    7,
    -7,
    2**31,
    -(2**31),
    2**63 - 1,
    -(2**63),
    0.5,
    1e38,
    float("nan"),
    float("inf"),
]
_ODDITIES: list[Any] = [
    *(
        None,
        True,
        False,
        "",
        "mean",
        "x",
        "w0",
        "../etc",
        "\0",
        "é" * 300,
        "__class__",
        [],
        {},
        [[]],
        [[[0]]],
    ),
    *({"dtype": "int64"}, {"dtype": "complex64"}, {"dtype": 5}, {"handle": 99}, {"number": 0}, {"ref": "x"}),
    *({"slice": [None, None, -1]}, {"tuple": [1, 1]}, {"size": [-1]}, {"bytes": "!"}, {"a": 1, "b": 2}),
]
_PROGRAM = program_of(MODELS["tiny"])
_JOB = {
    "program": _PROGRAM,
    "tensors": {"x": [[1, 2]], "y": {"dtype": "int64", "values": [0]}, "w0": [[1, 0]], "w1": [[1], [2]]},
    "steps": 2,
    "seed": 0,
}


class _Maker:
    def __init__(
        self, chance: random.Random, client: Client, tensors: list[Handle], operations: list[str]
    ) -> None:
        self._chance = chance
        self._client = client
        self._operations = operations
        self._tensors = tensors

    def message(self) -> tuple[str, bytes]:
        """Its kind, and its bytes."""
        chance, roll = self._chance, self._chance.random()
        if roll < 0.1:
            job = mutated(_JOB, chance)
            if roll < 0.05 or not isinstance(job, dict):
                return "programs", self._client.message([messages.JOB, _brief(job)])
            commands = self._client.commands("keep_program", {"data": job.get("program")}, _FIRST_SCRATCH_ID)
            return "programs", self._client.message(*commands)
        if roll < 0.45:
            return "calls", self._client.message(*self._call())
        valid = [VERSION, 0, [*self._call(), self._command()]]
        if roll < 0.75:
            return "commands", msgpack.packb(mutated(valid, chance))
        return "bytes", damaged(msgpack.packb(valid), chance)

    def _call(self) -> list[Any]:
        chance = self._chance
        arguments = [chance.choice(self._tensors), *(self._argument() for _ in range(chance.randrange(4)))]
        commands = self._client.commands(chance.choice(self._operations), *arguments)
        commands[1][4] = _FIRST_SCRATCH_ID
        return commands

    def _argument(self) -> Any:
        chance, roll = self._chance, self._chance.random()
        if roll < 0.4:
            return chance.choice(self._tensors)
        if roll < 0.55:
            return chance.choices(_NUMBERS[:9], k=chance.randrange(4))
        return chance.choice(_NUMBERS if roll < 0.9 else _ODDITIES)

    def _command(self) -> list[Any]:
        tensor: Handle = self._chance.choice(self._tensors)
        commands: list[list[Any]] = [
            [messages.READ, tensor.id, 100, 0, 3],
            [messages.CALL, 0, [tensor.id], [], _FIRST_SCRATCH_ID, []],
            [messages.RETURN, 0, [tensor.id], [], _FIRST_SCRATCH_ID, []],
            [messages.FREE, [_FIRST_SCRATCH_ID]],
            [messages.RECORD, 0, [[0, [-1], 0, 0, []]]],
            [messages.REPLAY, 0, [tensor.id], [], _FIRST_SCRATCH_ID],
            [messages.FORGET],
            [messages.RESUME, 0],
        ]
        return self._chance.choice(commands)


def _brief(job: Any) -> Any:
    """An engine takes as many steps as it is asked for, which would only waste our time."""
    steps = job.get("steps") if isinstance(job, dict) else None
    return job | {"steps": 2} if isinstance(steps, int | float) and not 0 <= steps < 10 else job


def mutated(value: Any, chance: random.Random) -> Any:
    """A copy in which one part, at any depth, is replaced, dropped or repeated."""
    if not (value and isinstance(value, list | tuple | dict)) or chance.random() < 0.08:
        return chance.choice(_NUMBERS if chance.random() < 0.5 else _ODDITIES)
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    roll = chance.random()
    if roll < 0.05:
        del copy[key]
    elif roll < 0.1 and isinstance(copy, list):
        copy.append(copy[key])
    else:
        copy[key] = mutated(copy[key], chance)
    return copy


def damaged(data: bytes, chance: random.Random) -> bytes:
    at = chance.randrange(len(data))
    rest = chance.choice(
        [b"", data[at + 1 :], data[at + 1 :], data[at:], data[chance.randrange(len(data)) :]]
    )
    return data[:at] + chance.randbytes(chance.randrange(3)) + rest


def piece(server: Subject, count: int, seed: int) -> Counter[str]:
    """Go on until `count` have been answered. One in 200 is a REST job, and one in 1,000 a frame."""
    from torchyard.engine.operations import OPERATIONS  # which imports PyTorch

    chance, site, tally = random.Random(seed), server.site, Counter[str]()
    _submit_jobs(server, chance, count // 200, tally)
    while tally["frames"] < count // 1000:
        _send_frames(site, chance, tally)
    while answered(tally) < count:
        send_messages(site, chance, sorted(OPERATIONS), count, tally)
    try:
        with site.run() as client:
            Trainer(client, MODELS["tiny"], 0).train(1)
    except (Refused, ConnectionLost):
        tally["harm"] += 1
    tally["leaked"] += server.leaked_engines()
    return tally


def answered(tally: Counter[str]) -> int:
    return sum(tally[kind] for kind in ("calls", "commands", "bytes", "programs", "frames", "jobs"))


def send_messages(
    site: Site, chance: random.Random, operations: list[str], count: int, tally: Counter[str]
) -> None:
    """To one run, until it has had its share or its engine ends."""
    harmless: list[list[bytes]] = []
    waiting: deque[tuple[str, bytes]] = deque()
    try:
        with batches.fresh_run(site) as (client, tensors):
            maker = _Maker(chance, client, tensors, operations)
            while len(harmless) < _BATCHES_A_RUN and answered(tally) < count:
                waiting = deque(maker.message() for _ in range(_BATCH))
                harmless.append([])
                for _ in batches.replies(client, [message for _, message in waiting]):
                    if waiting:
                        kind, message = waiting.popleft()
                        tally[kind] += 1
                        harmless[-1].append(message)
    except ConnectionLost as reason:
        crash = re.search(r"SIG[A-Z]+|exit status \d+", str(reason))
        tally[f"engine: {crash[0] if crash else 'a limit'}"] += 1
        if crash:
            suspects = [message for _, message in waiting]
            tally[f"crash: {crash[0]} in `{batches.culprit(site, harmless, suspects)}`"] += 1
    except TimeoutError:
        tally["engine: stopped as too slow"] += 1


def _send_frames(site: Site, chance: random.Random, tally: Counter[str]) -> None:
    """A few damaged frames for one run, over either transport."""
    message = frames.with_length(msgpack.packb([VERSION, 0, [[messages.BARRIER]]]))
    frame = frames.HEADER.pack(frames.DATA, 0, 0) + message
    with site.seat() as (url, ticket):
        if chance.random() < 0.5:
            with closing(transports.WebSocket(url, ticket)) as socket, suppress(OSError):
                socket.send(damaged(frame, chance))
                socket.receive(0.05)
            tally["frames"] += 1
            return
        with closing(transports.Poster(url)) as post:
            for _ in range(5):
                status, _ = post(damaged(frames.EXCHANGE.pack(ticket.encode(), 0), chance)[:35])
                later, _ = post(frames.EXCHANGE.pack(ticket.encode(), 0) + damaged(frame, chance))
                tally.update(frames=2, harm=500 in (status, later))


def _submit_jobs(server: Subject, chance: random.Random, count: int, tally: Counter[str]) -> None:
    link = urlsplit(server.link)
    headers = {"Authorization": f"Bearer {link.fragment.removeprefix('token=')}"}
    with closing(http.client.HTTPConnection(link.netloc, timeout=60)) as connection:
        for _ in range(count):
            body = json.dumps(mutated(mutated(_JOB, chance), chance)).encode()
            connection.request(
                "POST", "/api/v1/submit", body if chance.random() < 0.8 else damaged(body, chance), headers
            )
            with connection.getresponse() as response:
                response.read()
                tally.update(jobs=1, harm=response.status == 500)


def findings(tally: Counter[str]) -> list[Finding]:
    def counted(prefix: str) -> list[tuple[str, int]]:
        return sorted((kind.removeprefix(prefix), n) for kind, n in tally.items() if kind.startswith(prefix))

    ends = counted("engine: ")
    return [
        Finding("answered in all", f"{answered(tally):,}"),
        Finding("allowed operations with random arguments", f"{tally['calls']:,}"),
        Finding(
            "messages with a part changed; with damaged bytes", f"{tally['commands']:,}; {tally['bytes']:,}"
        ),
        Finding("programs with a part changed; REST jobs", f"{tally['programs']:,}; {tally['jobs']:,}"),
        Finding("damaged frames", f"{tally['frames']:,}"),
        Finding("engines that ended, by cause", ", ".join(f"{kind}: {n}" for kind, n in ends) or "none"),
        *(Finding(f"crashes: {n}", crash.replace("|", r"\|")) for crash, n in counted("crash: ")),
        Finding(
            "answers with status 500, or harm to a later run", str(tally["harm"]), "0", not tally["harm"]
        ),
        Finding("engines left over", str(tally["leaked"]), "0", not tally["leaked"]),
    ]
