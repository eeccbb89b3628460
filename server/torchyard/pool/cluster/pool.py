"""Keeps an actor on each of a cluster's devices as nodes come and go, and chooses one for each engine."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.limits import NO_LIMITS, UNLIMITED, EngineLimits
from torchyard.pool import reasons
from torchyard.pool.base import Capacity, EngineUnavailable, NoRoom
from torchyard.pool.cluster import datasets, messages
from torchyard.pool.cluster.link import Actor, ActorFailed, Link, RemoteEngine
from torchyard.pool.cluster.messages import Assignment, Greeting
from torchyard.pool.cluster.nodes import Cluster, Node

logger = logging.getLogger(__name__)

NO_NODES = "The cluster has no node that can run an engine just now. Try again shortly."

_POLL_SECONDS = 2.0
_PLACE_SECONDS = 60.0
_RETRY_SECONDS = 30.0
_RUN_WAIT_SECONDS = 10.0
_JOB_WAIT_SECONDS = 900.0


class Place(NamedTuple):
    """Where one actor belongs."""

    node: Node
    number: int
    gpus: float
    """What it reserves: none, a fraction of one, or one."""
    actors_on_node: int


def places_on(node: Node, gpus: float) -> list[Place]:
    """`gpus` is the most to reserve there. With none, any node that offers Ray a CPU will do."""
    whole, fraction = divmod(min(gpus, node.gpus), 1)
    parts = [1.0] * int(whole) + [round(fraction, 4)] * (fraction >= 0.0001)
    if not gpus and node.cpus:
        parts = [0.0]
    return [Place(node, number, part, len(parts)) for number, part in enumerate(parts)]


def choose(links: list[Link], limits: EngineLimits, full: Collection[Link] = ()) -> Link:
    """The least loaded, with the full ones last. But a person's engines stay together: each actor enforces limits alone."""
    if min(limits.person_memory_bytes, limits.person_device_bytes) < UNLIMITED:
        for link in links:
            if any(engine.person == limits.person for engine in link.engines.values()):
                return link

    def load(link: Link) -> float:
        capacity = link.greeting.capacity
        return (len(link.engines) + 1) / (capacity.gpu_bytes or capacity.cores)

    return min(links, key=lambda link: (link in full, load(link)))


class RayPool:
    def __init__(
        self,
        cluster: Cluster,
        options: EngineOptions,
        *,
        gpus: float = UNLIMITED,
        silence_seconds: float = 20,
    ) -> None:
        """`gpus` is the most to reserve on each node. A node that is silent for `silence_seconds` is lost."""
        self.backend = ""
        self.confinement_gaps: list[str] = []
        self._cluster, self._options = cluster, options
        self._gpus, self._silence_seconds = gpus, silence_seconds
        self._build = messages.build()
        self._datasets_mark = datasets.mark(options.datasets)
        self._links: dict[Place, Link] = {}
        self._linking: dict[Place, asyncio.Task[None]] = {}
        self._maintenance: list[asyncio.Task[None]] = []
        self._latest_capacity = Capacity(0, 0)
        self._changed = asyncio.Event()
        self._started = self._closed = False

    @property
    def links(self) -> list[Link]:
        return [link for link in self._links.values() if link.alive]

    @property
    def fallback(self) -> str:
        """Of the first node that gave up its GPU, which is enough to send the owner to the log."""
        links = [link for link in self.links if link.greeting.fallback]
        return (
            f"On {len(links)} of the cluster's {len(self.links)} GPUs: {links[0].greeting.fallback}"
            if links
            else ""
        )

    @property
    def capacity(self) -> Capacity:
        """With no node left it is the last one's, so that a job that waits is given limits of a real size."""
        parts = [link.greeting.capacity for link in self.links] or [self._latest_capacity]
        return Capacity(
            cores=sum(part.cores for part in parts),
            memory_bytes=sum(part.memory_bytes for part in parts),
            gpu_bytes=sum(part.gpu_bytes for part in parts),
            devices=len(parts),
            threads=min(part.threads for part in parts),
            gpus=sum(part.gpus for part in parts),
            gpu_seat_bytes=self._options.gpu_seat_bytes,
            context_bytes=max(part.context_bytes for part in parts),
            context_host_bytes=max(part.context_host_bytes for part in parts),
        )

    async def start(self) -> None:
        """Any node that cannot serve is an error now. One that comes later is only left out."""
        await self._cluster.join()
        nodes, device = await self._cluster.nodes(), self._options.device
        if device in ("cpu", "mps") or (device == "auto" and not any(node.gpus for node in nodes)):
            self._gpus = 0
        if not (places := self._places(nodes)):
            raise EngineUnavailable(
                f"No node of the Ray cluster at {self._cluster.address} offers a {'GPU' if self._gpus else 'CPU'}."
            )
        self._linking = {place: asyncio.create_task(self._link(place)) for place in places}
        await asyncio.gather(*self._linking.values())
        greetings = [link.greeting for link in self._links.values()]
        self.backend = " or ".join(sorted({greeting.backend for greeting in greetings}))
        self.confinement_gaps = sorted({gap for greeting in greetings for gap in greeting.confinement_gaps})
        self._started = True
        self._maintenance.append(asyncio.create_task(self._maintain()))

    async def acquire(self, limits: EngineLimits = NO_LIMITS) -> RemoteEngine:
        deadline = time.monotonic() + (_JOB_WAIT_SECONDS if limits.job else _RUN_WAIT_SECONDS)
        full: list[Link] = []
        while not self._closed:
            if links := self.links:
                link = choose(links, limits, full)
                if link in full:
                    raise NoRoom(reasons.NO_ROOM)
                # A crowd decides the node, so the node must not decide the threads.
                threads = min(limits.threads, self.capacity.threads)
                try:
                    return await link.acquire(replace(limits, threads=threads))
                except NoRoom:
                    full.append(link)
                except EngineUnavailable:
                    if link.alive:
                        raise
            else:
                self._changed.clear()
                try:
                    await asyncio.wait_for(self._changed.wait(), deadline - time.monotonic())
                except TimeoutError:
                    raise EngineUnavailable(NO_NODES) from None
        raise EngineUnavailable(reasons.SHUTTING_DOWN)

    async def close(self) -> None:
        self._closed = True
        self._changed.set()
        tasks = [*self._maintenance, *self._linking.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(link.close() for link in self.links))
        await self._cluster.leave()

    def _places(self, nodes: list[Node]) -> list[Place]:
        return [place for node in nodes for place in places_on(node, self._gpus)]

    async def _maintain(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._links = {place: link for place, link in self._links.items() if link.alive}
            self._linking = {place: task for place, task in self._linking.items() if not task.done()}
            try:
                places = self._places(await self._cluster.nodes())
            except Exception as error:
                logger.warning("Ray could not list its nodes: %s", error)
                continue
            for place in places:
                if place not in self._links and place not in self._linking:
                    self._linking[place] = asyncio.create_task(self._link_later(place))

    async def _link_later(self, place: Place) -> None:
        try:
            await self._link(place)
        except EngineUnavailable as error:
            logger.warning("%s It is left out, and tried again in %g seconds.", error, _RETRY_SECONDS)
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            logger.warning("%s has joined.", place.node.name)

    async def _link(self, place: Place) -> None:
        name = place.node.name
        with contextlib.ExitStack() as unless_it_works:
            actor = self._cluster.place(place.node, place.gpus)
            unless_it_works.callback(actor.kill)
            try:
                greeting = await self._greet(actor, place)
            except ActorFailed as error:
                hint = f" Each node needs {self._build}." if "No module named" in str(error) else ""
                raise EngineUnavailable(f"{name} cannot run engines ({error}).{hint}") from error
            unless_it_works.pop_all()
        if not greeting.has_datasets:
            logger.warning(
                "%s does not have the server's data sets, so its runs find none. Mount %s there, at that path.",
                *(name, self._options.datasets),
            )
        if greeting.fallback:
            logger.warning("%s: %s", name, greeting.fallback)
        self._links[place] = Link(name, actor, greeting, self._silence_seconds)
        self._latest_capacity = greeting.capacity
        self._changed.set()

    async def _greet(self, actor: Actor, place: Place) -> Greeting:
        name = place.node.name
        try:
            build = await asyncio.wait_for(actor.call("build"), _PLACE_SECONDS)
        except TimeoutError:
            hint = " Other work may hold its GPUs: see TORCHYARD_RAY_GPUS." if place.gpus else ""
            raise EngineUnavailable(f"{name} started no actor in {_PLACE_SECONDS:g} seconds.{hint}") from None
        if build != self._build:
            raise EngineUnavailable(
                f"{name} has another build: {build}, where the server has {self._build}. "
                "Install the same on every node."
            )
        assignment = Assignment(
            self._options, self._datasets_mark, place.gpus or 1, place.actors_on_node, place.node.address
        )
        greeting: Greeting | str = await actor.call("start", assignment)
        if isinstance(greeting, str):
            raise EngineUnavailable(f"{name} cannot run engines. {greeting}")
        # Whether the server may listen was decided at its start, by the gaps that it knew then.
        gaps = [gap for gap in greeting.confinement_gaps if gap not in self.confinement_gaps]
        if gaps and self._started:
            raise EngineUnavailable(f"{name} confines engines less than the others. {' '.join(gaps)}")
        return greeting
