"""Each run's downloads, and what its person has let it do.

An address can carry whatever a script can read. So nothing goes to a site for a run until its person has answered
for that site, with a token that the script does not have. The question is kept here, so that the page shows what
was really asked. An answer ends with the run.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchyard.accounts.people import Person
from torchyard.downloads.hosts import Hosts
from torchyard.downloads.unpacking import Unpacking
from torchyard.fetching.errors import NotListed
from torchyard.fetching.fetcher import Asking, Fetcher
from torchyard.fetching.reader import Reader, failure
from torchyard.fetching.sites import host_of, parse_url
from torchyard.http.problems import Problem
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs
from torchyard.wire.stored import CACHE

HOSTS_A_RUN = 64


@dataclass(frozen=True)
class DownloadQuestion:
    host: str
    url: str
    listed: bool
    """If not, only the owner is asked, and must also allow the host for the server."""


class _Unanswered(Exception):
    def __init__(self, question: DownloadQuestion) -> None:
        self.question = question


class ScriptDownloads:
    def __init__(self, reader: Reader, hosts: Hosts) -> None:
        self.reader, self._hosts = reader, hosts
        self.question: DownloadQuestion | None = None
        self._questioned: tuple[str, str] | None = None
        """The request that the question is about."""
        self._answers: dict[str, bool] = {}
        self.unpacking: tuple[object, Unpacking] | None = None
        """What the script is waiting to have unpacked."""

    def poll(self, method: str, url: str, revalidate: bool) -> dict[str, Any]:
        def may_fetch(asking: Asking) -> bool:
            return self._require(DownloadQuestion(host_of(asking.url), str(asking.url), True))

        # Asking again about a redirect's host would mean following the redirect again.
        if self.question is None or self._questioned != (method, url):
            try:
                try:
                    return self.reader.poll(method, url, revalidate, may_fetch)
                except NotListed as error:
                    raise self._unlisted(error) from None
            except Problem as problem:
                return failure(problem)
            except _Unanswered as unanswered:
                self.question, self._questioned = unanswered.question, (method, url)
        return {"state": "asking", "host": self.question.host}

    def permits(self, url: str) -> bool:
        """For what another feature would fetch. False while its question stands. Raises a `Problem` for a no."""
        try:
            return self._require(DownloadQuestion(host_of(parse_url(url)), url, True))
        except _Unanswered as unanswered:
            self.question, self._questioned = unanswered.question, None
            return False

    def answer(self, host: str, allowed: bool) -> None:
        if host not in self._answers and len(self._answers) >= HOSTS_A_RUN:
            raise _too_many_hosts()
        self._answers[host] = allowed
        if self.question and self.question.host == host:
            self.question = None

    def _require(self, question: DownloadQuestion) -> bool:
        """A no is given once, so that the person can be asked again."""
        host = question.host
        if host not in self._answers:
            if len(self._answers) >= HOSTS_A_RUN:
                raise _too_many_hosts()
            raise _Unanswered(question)
        if not self._answers[host]:
            del self._answers[host]
            raise Problem(403, "not-permitted", f"You did not let this script download from {host}.")
        return True

    def _unlisted(self, error: NotListed) -> Problem:
        person = self.reader.person
        if person.administers:
            self._require(DownloadQuestion(error.host, error.url, False))
            del self._answers[error.host]  # the run may, but the server still may not
            advice = "You can allow it under Downloads, in the project's menu."
        else:
            advice = "Ask the server's owner to allow it: their page shows your request."
        if person.role == "member":
            self._hosts.request(error.host, error.url, person.id)
        return Problem(error.status, error.kind, f"{error} {advice}")


class Scripts:
    def __init__(self, runs: Runs, fetcher: Fetcher, hosts: Hosts) -> None:
        self._runs, self._fetcher, self._hosts = runs, fetcher, hosts
        runs.files.finders[CACHE] = self._find
        self._by_run: dict[str, ScriptDownloads] = {}
        runs.on_end.append(lambda entry, reason: self._forget(entry.id))

    def of(self, run: str, person: str) -> ScriptDownloads:
        if run not in self._by_run:
            self._by_run[run] = ScriptDownloads(Reader(self._fetcher, Person(person)), self._hosts)
        return self._by_run[run]

    def permits(self, run: str, person: str, url: str) -> bool:
        return self.of(run, person).permits(url)

    def grant(self, run: str, person: str, sha256: str) -> None:
        self.of(run, person).reader.grant(sha256)

    async def _find(self, run: str, sha256: str) -> Path:
        if (person := self._runs.person_of(run)) is None:
            raise no_such_run()
        return self.of(run, person).reader.path_of(sha256)

    def _forget(self, run: str) -> None:
        if script := self._by_run.pop(run, None):
            script.reader.close()


def _too_many_hosts() -> Problem:
    return Problem(429, "too-many-hosts", f"One run may download from {HOSTS_A_RUN} hosts.")
