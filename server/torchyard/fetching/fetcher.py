"""Gives what is at an address: from the cache where that will do, and otherwise by one transfer for all who ask.

with await fetcher.fetch(url, person) as file:   # file.path, file.sha256, file.size
    ...
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

import httpx

from torchyard.accounts.people import Person
from torchyard.accounts.rates import Bucket, RateLimit
from torchyard.accounts.settings import StoreSettings
from torchyard.fetching import hub, origins
from torchyard.fetching.answers import Answer
from torchyard.fetching.cache import Cache, HeldFile, cache_folder
from torchyard.fetching.errors import FetchError, NoRoom, NotCached, NotListed, Refused, Unreachable
from torchyard.fetching.settings import FetchSettings
from torchyard.fetching.sites import DEFAULT_SITES, check_listed, host_of, parse_url
from torchyard.fetching.transfer import Transfer
from torchyard.http.problems import Problem

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.01
_OUTAGE_SECONDS = 30


class Fetcher:
    """Any thread may use it."""

    def __init__(
        self,
        data_dir: Path,
        settings: FetchSettings | None = None,
        resolver: origins.Resolver = origins.resolve,
        store: StoreSettings | None = None,
    ) -> None:
        self.settings = settings = settings or FetchSettings()
        self.cache = Cache(cache_folder(data_dir), settings.download_cache_bytes, store)
        self.standing_sites = (*DEFAULT_SITES, *settings.download_sites)
        self.allowed_hosts: Collection[str] = ()
        """Those that the owner has allowed in the page."""
        self._origins = origins.Origins(settings, resolver)
        self._lock = threading.Lock()
        self._transfers: dict[tuple[str, httpx.URL], tuple[Transfer, Person]] = {}
        self._rate = RateLimit(settings.downloads_a_minute, "downloads", "TORCHYARD_DOWNLOADS_A_MINUTE")
        self._volumes: dict[Person, Bucket] = {}
        self._outages: dict[str, float] = {}
        """By host, until when its cached copies are given without asking it."""

    @property
    def sites(self) -> tuple[str, ...]:
        return (*self.standing_sites, *self.allowed_hosts)

    async def fetch(
        self,
        url: str,
        person: Person,
        *,
        sites: Collection[str] = (),
        on_progress: Callable[[int, int | None], object] = lambda done, total: None,
    ) -> HeldFile:
        """The file, held until it is closed. `sites` are allowed for this call too. Raises a `Problem`."""
        asking = Asking(self, "GET", url, person, sites=sites)
        while (answer := asking.poll()) is None:
            on_progress(*asking.progress)
            await asyncio.sleep(_POLL_SECONDS)
        if asking.file is None:
            raise Refused(host_of(asking.url), answer.status, answer.headers.get("x-error-message", ""))
        return asking.file

    def refusal_for(self, person: Person) -> NotCached | None:
        if not self.settings.fetch:
            return NotCached(
                "It is not in the server's cache, and fetching is switched off (TORCHYARD_FETCH)."
            )
        if person.role == "visitor":
            return NotCached(
                "It is not in the server's cache, and this server fetches nothing new for visitors."
            )
        return None

    def is_down(self, url: httpx.URL) -> bool:
        return time.monotonic() < self._outages.get(host_of(url), 0)

    def start(
        self, method: str, url: httpx.URL, person: Person, sites: Collection[str], since: float
    ) -> Transfer | None:
        """The transfer that is under way, or a new one, or None while too many are."""
        with self._lock:
            if (method, url) in self._transfers:
                return self._transfers[method, url][0]
            starters = [starter for _, starter in self._transfers.values()]
            if len(starters) >= self.settings.downloads_at_once:
                return None
            if starters.count(person) >= self.settings.person_downloads:
                return None
            if not person.administers:
                self._check_rates(person)
            transfer = Transfer(method, url, sites, self._origins, self.cache, self.settings, since)
            self._transfers[method, url] = transfer, person
            threading.Thread(target=self._run, args=[transfer, person], name="fetch", daemon=True).start()
            return transfer

    def _check_rates(self, person: Person) -> None:
        self._volumes = {who: bucket for who, bucket in self._volumes.items() if not bucket.full}
        if person in self._volumes and self._volumes[person].level <= 0:
            limit = f"{self.settings.download_bytes_an_hour / 2**20:,.0f} MiB an hour"
            detail = (
                f"This server fetches {limit} for one person (TORCHYARD_DOWNLOAD_MIB_AN_HOUR). Try later."
            )
            raise Problem(429, "too-often", detail)
        self._rate.spend(person.id)

    def _run(self, transfer: Transfer, person: Person) -> None:
        try:
            transfer.answer = transfer.fetch()
        except FetchError as error:
            transfer.error = error
        except OSError as error:
            transfer.error = NoRoom(f"The server could not keep the download: {error.strerror}.")
        except Exception:
            logger.exception("A download failed.")
            transfer.error = FetchError("Something failed inside the server. Its log says what.")
        if transfer.error:
            transfer.release()
        with self._lock:
            del self._transfers[transfer.method, transfer.url]
            hourly, now = self.settings.download_bytes_an_hour, time.monotonic()
            self._volumes.setdefault(person, Bucket(hourly / 3600, hourly)).spend(transfer.received)
            self._outages = {host: end for host, end in self._outages.items() if end > now}
            if isinstance(transfer.error, Unreachable) and not transfer.received:
                self._outages[host_of(transfer.url)] = now + _OUTAGE_SECONDS
        transfer.ended.set()


class Asking:
    """One person's request, to be polled. The transfer that it starts or joins goes on without it."""

    def __init__(
        self,
        fetcher: Fetcher,
        method: str,
        url: str,
        person: Person,
        *,
        sites: Collection[str] = (),
        revalidate: bool = False,
    ) -> None:
        self.url = parse_url(url)
        self.file: HeldFile | None = None
        """A GET's body, once `poll` has given status 200. It is the caller's to close."""
        self.is_stale = False
        """Whether the answer is an earlier one, because the origin is down."""
        self._fetcher, self._method, self._person = fetcher, method, person
        self._further_sites, self._revalidate = sites, revalidate
        self._transfer: Transfer | None = None
        self._has_copy = False

    @property
    def progress(self) -> tuple[int, int | None]:
        return (self._transfer.done, self._transfer.total) if self._transfer else (0, None)

    @property
    def silence(self) -> float:
        """The seconds that count toward a script's timeout: none in the queue, or while a copy can stand in."""
        return self._transfer.silence if self._transfer and not self._has_copy else 0

    def poll(self, may_fetch: Callable[[], bool] = lambda: True) -> Answer | None:
        """The answer, or None for now. `may_fetch` is asked before anything would be sent to the origin."""
        transfer = self._transfer  # which holds the file until it is held here
        answer = self._begin(may_fetch) if transfer is None else self._outcome(transfer)
        if answer and answer.sha256 and self._method == "GET":
            self.file = self._fetcher.cache.hold(answer.sha256)
            if self.file is None:
                return None  # it was dropped just now
        return answer

    def _begin(self, may_fetch: Callable[[], bool]) -> Answer | None:
        fetcher, sites = self._fetcher, (*self._fetcher.sites, *self._further_sites)
        refusal = fetcher.refusal_for(self._person)
        try:
            check_listed(self.url, sites)
        except NotListed as error:
            raise refusal or error from None
        cached = self._cached()
        for answer in cached:
            if answer.is_immutable(self.url):
                return answer
            if not self._revalidate and (refusal or answer.is_fresh(self.url)):
                return answer
        if refusal:
            raise refusal
        if cached and fetcher.is_down(self.url):
            self.is_stale = True
            return cached[0]
        self._has_copy = bool(cached)
        if may_fetch():
            since = cached[0].checked if cached else 0
            self._transfer = fetcher.start(self._method, self.url, self._person, sites, since)
        return None

    def _outcome(self, transfer: Transfer) -> Answer | None:
        if not transfer.ended.is_set():
            return None
        answer, error, self._transfer = transfer.answer, transfer.error, None
        if (isinstance(error, Unreachable) or (answer and answer.is_outage)) and (cached := self._cached()):
            self.is_stale = True
            return cached[0]
        if error is not None:
            raise error
        return answer

    def _cached(self) -> list[Answer]:
        """A GET's answer serves a HEAD too. It goes first, so that the two describe the same bytes."""
        kinds = dict.fromkeys(["GET", self._method])
        return [
            answer
            for kind in kinds
            if (answer := self._fetcher.cache.answer(kind, str(self.url)))
            and (kind == self._method or not hub.lacks_facts(self.url, answer.headers))
        ]
