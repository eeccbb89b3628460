"""Where actors and engines go, and why a cluster cannot be joined. None of this needs Ray."""

import asyncio
import socket
from types import SimpleNamespace

import pytest

from torchyard.accounts.people import Person
from torchyard.engine.system.limits import UNLIMITED, EngineLimits
from torchyard.pool.base import Capacity, EngineUnavailable
from torchyard.pool.cluster import nodes
from torchyard.pool.cluster.nodes import Cluster, Node
from torchyard.pool.cluster.pool import choose, places_on
from torchyard.runs.policy import Policy

GIB = 2**30


@pytest.mark.parametrize(
    ("cpus", "gpus", "most", "reserved"),
    [
        (8, 2, UNLIMITED, [1, 1]),
        (8, 2, 1.3, [1, 0.3]),
        (0, 1, 0.25, [0.25]),
        (8, 0, UNLIMITED, []),
        (8, 2, 0, [0]),
        (0, 0, 0, []),
    ],
)
def test_a_node_gets_an_actor_for_each_gpu_or_one_for_its_cpus(cpus, gpus, most, reserved):
    places = places_on(Node("id", "address", cpus, gpus), most)
    assert [(place.gpus, place.actors_on_node) for place in places] == [
        (it, len(reserved)) for it in reserved
    ]


def link(cores, *people):
    engines = {number: SimpleNamespace(person=person) for number, person in enumerate(people)}
    return SimpleNamespace(engines=engines, greeting=SimpleNamespace(capacity=Capacity(cores, GIB)))


def test_an_engine_goes_where_there_is_most_room_unless_its_person_has_limits_elsewhere():
    small, large = link(1, "ada"), link(8, "bo", "cy", "di")
    assert choose([small, large], EngineLimits("eve", person_memory_bytes=GIB)) is large
    assert choose([small, large], EngineLimits("ada", person_memory_bytes=GIB)) is small
    assert choose([small, large], EngineLimits("ada")) is large


def test_a_person_gets_no_more_of_a_node_because_there_are_others():
    def limits(capacity):
        given = Policy().engine_limits(Person("ada"), capacity, job=False)
        return given.person_memory_bytes, given.person_device_bytes

    assert limits(Capacity(32, 256 * GIB, 64 * GIB, devices=4)) == (16 * GIB, 4 * GIB)


def refusal(address):
    with pytest.raises(EngineUnavailable) as error:
        asyncio.run(Cluster(address).join())
    return str(error.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(nodes, "find_spec", lambda name: None)
    assert "pip install '.[ray]'" in refusal("auto")


def test_a_bad_or_dead_address_is_refused_before_ray_is_asked(monkeypatch):
    monkeypatch.setattr(nodes, "find_spec", lambda name: True)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert f"Cannot reach a Ray cluster at {address}" in refusal(address)
        for malformed in ("local", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:99999", f"ray://{address}"):
            assert "--ray takes the HOST:PORT" in refusal(malformed)
