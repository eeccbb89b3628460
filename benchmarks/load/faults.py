"""Seeded faults: connections cut at any byte, and engines killed, beside a run that must notice nothing."""

import array
import os
import random
import signal
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

from benchmarks.checks import PREPARED_TOLERANCE
from benchmarks.load.client import Client, Site
from benchmarks.load.cutter import Cutter, Direction
from benchmarks.load.models import MODELS, Trainer
from benchmarks.load.rig import MIB, Finding, Subject, own_bytes, worst_error
from torchyard.wire import messages
from torchyard.wire.connection import ConnectionLost

STEPS_A_FAULT = 2
_CUTS_A_RUN = 3
_BALLAST_MIB = 64


def inject(server: Subject, native: list[float], count: int, seed: int) -> list[Finding]:
    """`native` holds the tiny model's losses for the seed 0, `STEPS_A_FAULT` for each fault."""
    chance, site, tally = random.Random(seed), server.site, Counter[str]()
    with closing(Cutter(urlsplit(site.address).port or 0)) as cutter, site.run() as neighbour:
        bystander = Trainer(neighbour, MODELS["tiny"], 0)
        while (left := count - tally["cut"] - tally["killed"] - tally["hang"]) > 0:
            try:
                _suffer(server, site, cutter, chance, native, left, tally)
            except TimeoutError:
                tally["hang"] += 1
            bystander.train(STEPS_A_FAULT)
        tally["wrong"] += worst_error(bystander.losses, native) > PREPARED_TOLERANCE
    leaked = server.leaked_engines()
    return [
        Finding(
            "connections cut", f"{tally['cut']} ({tally['socket']} WebSockets, {tally['http']} over HTTP)"
        ),
        Finding("engines killed", str(tally["killed"])),
        Finding("wrong results", str(tally["wrong"]), "0", not tally["wrong"]),
        Finding("killed engines whose run was not told why", str(tally["untold"]), "0", not tally["untold"]),
        Finding("hangs", str(tally["hang"]), "0", not tally["hang"]),
        Finding("engines left over", str(leaked), "0", not leaked),
    ]


def _suffer(
    server: Subject,
    site: Site,
    cutter: Cutter,
    chance: random.Random,
    native: list[float],
    most: int,
    tally: Counter[str],
) -> None:
    """One run: a few cuts that it must survive, and then the death of its engine."""
    transport = chance.choice(["socket", "socket", "http"])
    with site.run(transport, cutter.address) as client:
        trainer = Trainer(client, MODELS["tiny"], 0)
        for _ in range(min(_CUTS_A_RUN, most - 1)):
            size = chance.choice([10, 1000, 100_000, 1_500_000])
            direction: Direction = chance.choice(["up", "down"])
            cuts = cutter.cuts
            cutter.cut_after(direction, chance.randrange(4 * size))
            tally["wrong"] += not _sums_right(client, chance, size)
            trainer.train(STEPS_A_FAULT)
            tally.update(dict.fromkeys(("cut", transport), cutter.cuts - cuts))

        client.call("torch.ones", [_BALLAST_MIB * MIB // 4])  # which tells its engine from the others
        engine = max(server.engines, key=own_bytes)
        how = chance.choice([signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
        os.kill(engine, how)
        tally["killed"] += 1
        try:
            trainer.train(STEPS_A_FAULT)
            tally["untold"] += 1
        except ConnectionLost as reason:
            tally["untold"] += how.name not in str(reason)
        tally["wrong"] += bool(trainer.losses) and worst_error(trainer.losses, native) > PREPARED_TOLERANCE


def _sums_right(client: Client, chance: random.Random, size: int) -> bool:
    """Upload numbers, add to them in many messages that are all under way at once, and read them back."""
    values = array.array("f", [chance.randrange(1000) for _ in range(10)]) * (size // 10)
    tensor = client.make("from_bytes", {"data": values.tobytes()}, {"dtype": "float32"}, [size])
    addends = [chance.randrange(1, 1000) for _ in range(10)]
    for addend in addends:
        client.connection.send(client.message(*client.commands("Tensor.add_", tensor, addend)))
    positions = [messages.unpack(client.receive())[1] for _ in addends]
    result = client.floats(tensor, size)
    client.free(tensor)
    in_order = positions == list(range(positions[0], positions[0] + 2 * len(addends), 2))
    return in_order and result == [value + sum(addends) for value in values[:10]] * (size // 10)
