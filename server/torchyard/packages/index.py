"""The package index, reached through the cache of downloads.

The index is the owner's choice, and no script can name another. So its hosts are treated as mirrors are, and may
have private addresses, as they do on a network with a package cache. That holds only for this module's requests.
"""

import contextlib
import functools
import hashlib
import re
import time
from pathlib import Path

import httpx

from torchyard.accounts.people import Person
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreError
from torchyard.fetching.answers import Answer
from torchyard.fetching.cache import HeldFile
from torchyard.fetching.errors import NotListed, TooLarge, Unreachable
from torchyard.fetching.fetcher import Asking, Fetcher
from torchyard.fetching.reader import POLL_SECONDS
from torchyard.fetching.settings import FetchSettings
from torchyard.http.problems import Problem
from torchyard.packages.listings import Link, Listing, read_listing
from torchyard.packages.targets import Target
from torchyard.packages.wheels import MAX_METADATA_BYTES, MAX_WHEEL_BYTES, Metadata, parse_metadata

MAX_PAGE_BYTES = 32 * 2**20
_PYPI_HOSTS = ("pypi.org", "files.pythonhosted.org")
_SHOWN_HOST = "package.index"
"""Stands for a mirror where a person is asked about it."""


class OutOfReach(Exception):
    """Something is not cached, and cannot be fetched now or for this person."""


class Asker:
    """On whose behalf the index is asked. A subclass may raise from any method."""

    def __init__(self, person: Person) -> None:
        self.person = person

    def before_fetching(self, url: str) -> None:
        """Called before anything is sent to the index."""

    def waiting(self, progress: str) -> None: ...

    def check(self) -> None:
        """Called often, from any of a resolution's threads."""


class Index:
    def __init__(self, data_dir: Path, url: str, store: StoreSettings | None = None) -> None:
        settings, given = FetchSettings(), httpx.URL(url)
        origin = str(given.copy_with(raw_path=b"/")).rstrip("/")
        self._origin = str(given.copy_with(raw_path=b"/", userinfo=b"")).rstrip("/")
        mirrors = (
            {} if "*" in settings.download_mirrors else {host: f"https://{host}" for host in _PYPI_HOSTS}
        )
        self.host = _PYPI_HOSTS[0]
        if origin != f"https://{self.host}":
            # The fetcher takes only a site's name, and scripts are not to see a mirror's.
            self.host = f"index-{hashlib.sha256(self._origin.encode()).hexdigest()[:8]}.invalid"
            mirrors[self.host] = origin
        self.url = f"https://{self.host}{given.raw_path.decode()}"
        changes = {
            "download_mirrors": mirrors | settings.download_mirrors,
            "download_bytes": min(settings.download_bytes, MAX_WHEEL_BYTES),
        }
        self._fetcher = Fetcher(data_dir, settings.model_copy(update=changes), store=store)
        self._fetcher.standing_sites = (self.host, *_PYPI_HOSTS, *settings.download_sites)
        self.cache, self.refusal_for = self._fetcher.cache, self._fetcher.refusal_for
        self._read = functools.lru_cache(512)(self._read_listing)

    def listing(self, name: str, target: Target, asker: Asker) -> Listing | None:
        """None if the index has no such project."""
        answer, file = self._get(f"{self.url}{name}/", f"Looking up {name}", asker)
        if file is None:
            if answer.status == 404:
                return None
            raise _refused(answer)
        with file:
            if file.size > MAX_PAGE_BYTES:
                raise StoreError(f"The index's page of {name} is over {MAX_PAGE_BYTES // 2**20} MiB.")
            is_json = "json" in answer.headers.get("content-type", "")
            return self._read(name, file.path, is_json, answer.url, target)

    def wheel(self, link: Link, asker: Asker) -> HeldFile:
        return self._verified(link.url, link.sha256, link.file, asker)

    def metadata(self, link: Link, asker: Asker) -> Metadata | None:
        """Without fetching the wheel, if the index offers that."""
        if not link.metadata_sha256:
            return None
        name = f"{link.file}.metadata"
        with (
            contextlib.suppress(OutOfReach),  # some mirrors announce it and do not have it
            self._verified(f"{link.url}.metadata", link.metadata_sha256, name, asker) as file,
        ):
            return parse_metadata(file.read(0, MAX_METADATA_BYTES + 1), link.file)
        return None

    def has(self, sha256: str) -> bool:
        if file := self.cache.hold(sha256):
            file.close()
        return file is not None

    def _verified(self, url: str, sha256: str, name: str, asker: Asker) -> HeldFile:
        if file := self.cache.hold(sha256):
            return file
        if url.startswith(f"{self._origin}/"):
            url = f"https://{self.host}{url.removeprefix(self._origin)}"
        answer, file = self._get(url, f"Downloading {name}", asker, revalidate=True)
        if file is None:
            raise _refused(answer)
        if file.sha256 != sha256:
            file.close()
            raise StoreError(f"{name} does not have the SHA-256 that the index states, so it was not used.")
        return file

    def _get(
        self, url: str, title: str, asker: Asker, revalidate: bool = False
    ) -> tuple[Answer, HeldFile | None]:
        try:
            asking = Asking(self._fetcher, "GET", url, asker.person, revalidate=revalidate)
            while (answer := asking.poll(lambda: self._may_fetch(asking, asker))) is None:
                done, total = asking.progress
                is_large = total is not None and total > 10**6
                asker.waiting(
                    f"{title}: {done / 1e6:.1f} of {(total or 0) / 1e6:.1f} MB" if is_large else title
                )
                time.sleep(2 * POLL_SECONDS)
        except NotListed as error:
            raise StoreError(
                f"The package index keeps its files on {error.host}. The server's owner can allow that host "
                "in TORCHYARD_DOWNLOAD_SITES."
            ) from None
        except TooLarge:
            limit = min(self._fetcher.settings.download_bytes, self.cache.quota) // 2**20
            raise StoreError(f"{url.rpartition('/')[2]} is over the limit of {limit} MiB.") from None
        except Problem as problem:
            raise OutOfReach(str(problem).replace(self.host, "the package index")) from None
        return answer, asking.file

    def _may_fetch(self, asking: Asking, asker: Asker) -> bool:
        if self._fetcher.is_down(asking.url):
            raise Unreachable("The package index is out of the server's reach. Try again in a minute.")
        asker.before_fetching(
            re.sub(r"^https://index-\w+\.invalid", f"https://{_SHOWN_HOST}", str(asking.url))
        )
        return True

    @staticmethod
    def _read_listing(name: str, path: Path, is_json: bool, url: str, target: Target) -> Listing:
        try:
            return read_listing(name, path.read_bytes(), is_json, url, target)
        except (ValueError, AssertionError) as error:  # the second is HTMLParser's
            raise StoreError(f"The index's page of {name} cannot be read: {error}.") from None


def _refused(answer: Answer) -> OutOfReach:
    return OutOfReach(f"The package index answered with status {answer.status}.")
