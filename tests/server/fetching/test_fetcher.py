"""Fetching once, resuming, revalidating, and the cache's limits. Every host is mirrored on loopback."""

import asyncio
import hashlib
import os
import random
import shutil
import threading
import time
from types import SimpleNamespace

import pytest

from support.origin import COMMIT, Origin
from support.server import wait_until
from torchyard.accounts.people import Person
from torchyard.fetching import errors, transfer
from torchyard.fetching.fetcher import Asking, Fetcher
from torchyard.fetching.settings import FetchSettings
from torchyard.http.problems import Problem

OWNER, ADA, BO, VISITOR = map(Person, ("owner", "ada", "bo", "visitor-1"))
DATA = random.Random(0).randbytes(300_000)
URL, PAGE = "https://github.com/data", "/github.com/data"
MONDAY = "Mon, 05 Jan 2026 10:00:00 GMT"


@pytest.fixture
def origin(monkeypatch):
    with Origin({PAGE: DATA}) as origin:
        for name, value in origin.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(transfer, "_RETRY_SECONDS", 0)
        yield origin


@pytest.fixture
def start(origin, tmp_path):
    return lambda **settings: Fetcher(tmp_path, FetchSettings(**settings), resolver=pytest.fail)


def hold(fetcher, url=URL, person=OWNER):
    return asyncio.run(fetcher.fetch(url, person))


def get(fetcher, url=URL, person=OWNER):
    with hold(fetcher, url, person) as file:
        content = file.path.read_bytes()
        assert (file.sha256, file.size) == (hashlib.sha256(content).hexdigest(), len(content))
        return content


def ask(fetcher, method, url=URL, **options):
    asking = Asking(fetcher, method, url, OWNER, **options)
    answer = wait_until(asking.poll)
    if asking.file:
        asking.file.close()
    return answer


def begin(fetcher, url=URL, person=OWNER):
    """An asking that has got half way, while the origin's gate is cleared."""
    asking = Asking(fetcher, "GET", url, person)
    wait_until(lambda: asking.poll() or asking.progress[0] == len(DATA) // 2)
    return asking


def later(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_a_class_shares_one_transfer_that_outlives_its_first_asker(origin, start):
    fetcher, other_process = start(), start()
    origin.gate.clear()
    assert begin(fetcher, person=ADA).progress == (150_000, 300_000)

    async def everyone():
        asked = [fetcher.fetch(URL, Person(f"student-{number}")) for number in range(30)]
        asyncio.get_running_loop().call_later(0.1, origin.gate.set)
        return await asyncio.gather(*asked, other_process.fetch(URL.replace("https", "http") + "#top", BO))

    for file in asyncio.run(everyone()):
        with file:
            assert file.path.read_bytes() == DATA
    assert get(start()) == DATA
    assert origin.statuses() == [200]
    assert (fetcher.cache.folder.parent / "CACHEDIR.TAG").read_text().startswith("Signature: 8a477f59")


@pytest.mark.parametrize("statuses", [[200], [200, 304]], ids=["new", "revalidated"])
def test_a_process_that_waits_its_turn_finds_the_answer_on_a_slow_disk(origin, start, monkeypatch, statuses):
    first, second = start(), start()
    if 304 in statuses:
        get(first)
        later(monkeypatch, 100)
    keep, keeping = first.cache.keep_answer, threading.Event()

    def keep_slowly(kind, *rest):
        if kind == "GET":
            keeping.set()
            time.sleep(0.2)
        keep(kind, *rest)

    monkeypatch.setattr(first.cache, "keep_answer", keep_slowly)
    Asking(first, "GET", URL, ADA).poll()
    assert keeping.wait(60)
    assert get(second) == DATA
    assert origin.statuses() == statuses


def test_a_transfer_that_ends_just_after_a_look_at_the_cache_is_not_repeated(origin, start):
    fetcher = start()
    asking = Asking(fetcher, "GET", URL, ADA)
    assert asking.poll(may_fetch=lambda: get(fetcher) == DATA) is None
    assert wait_until(asking.poll).status == 200
    asking.file.close()
    assert origin.statuses() == [200]


def test_a_draft_that_a_crash_left_linked_to_its_finished_file_is_let_go(origin, start):
    fetcher = start()
    with hold(fetcher) as file, fetcher.cache.draft(URL) as draft:
        finished, left = file.path, draft.name
    os.link(finished, left)
    assert ask(fetcher, "GET", revalidate=True).status == 200
    assert (origin.statuses(), finished.read_bytes()) == ([200, 304], DATA)


@pytest.mark.parametrize(
    ("headers", "statuses"),
    [
        ({}, [200, 206, 206]),
        ({"ETag": None, "Last-Modified": MONDAY}, [200, 206, 206]),
        ({"ETag": 'W/"weak"'}, [200, 200, 200]),
        ({"ETag": None}, [200, 200, 200]),
    ],
)
def test_a_cut_transfer_goes_on_only_where_the_version_can_be_told(origin, start, headers, statuses):
    origin.pages[PAGE], origin.cuts = (200, headers, DATA), 2
    assert get(start()) == DATA
    assert origin.statuses() == statuses


@pytest.mark.parametrize(("content", "status"), [(DATA, 206), (DATA[::-1], 200)], ids=["same", "changed"])
def test_after_a_restart_a_draft_is_continued_unless_the_file_has_changed(origin, start, content, status):
    origin.gate.clear()
    origin.pages[PAGE] = 200, {"ETag": '"1"'}, DATA
    asking = begin(start(download_silence_seconds=0.3))
    origin.stop_listening()
    with pytest.raises(errors.Unreachable):
        wait_until(asking.poll)
    with Origin({PAGE: (200, {"ETag": '"1"' if status == 206 else '"2"'}, content)}) as again:
        assert get(start(download_mirrors={"*": again.url})) == content
    assert [(each.status, each.headers["range"]) for each in again.seen] == [(status, "bytes=150000-")]


def test_a_body_that_may_have_been_cut_unnoticed_is_not_confirmed_by_its_etag(origin, start, monkeypatch):
    origin.pages[PAGE], origin.cuts = (200, {"Content-Length": None}, DATA), 1
    get(start())
    later(monkeypatch, 61)
    assert get(start()) == DATA


def test_what_can_change_is_asked_about_again_and_outlasts_an_outage(origin, start, monkeypatch):
    fetcher = start()
    assert get(fetcher) == get(fetcher) == DATA
    later(monkeypatch, 61)
    assert get(fetcher) == DATA
    origin.pages[PAGE] = b"newer"
    later(monkeypatch, 61)
    assert get(fetcher) == b"newer"
    origin.pages[PAGE] = 503, {}, b"busy"
    later(monkeypatch, 61)
    assert get(fetcher) == b"newer"
    assert origin.statuses() == [200, 304, 200, 503]
    origin.close()
    assert get(fetcher) == get(fetcher) == b"newer"
    with pytest.raises(errors.Unreachable, match=r"from github\.com: no connection could be made"):
        get(fetcher, f"{URL}2")


def test_a_head_and_the_get_after_it_describe_the_same_version(origin, start):
    fetcher = start()
    first = ask(fetcher, "GET")
    assert ask(fetcher, "HEAD").sha256 == first.sha256
    origin.pages[PAGE] = b"newer"
    head = ask(fetcher, "HEAD", revalidate=True)
    assert (head.size, ask(fetcher, "GET").headers["etag"]) == (5, head.headers["etag"])
    assert head.headers["etag"] != first.headers["etag"]
    assert [each.method for each in origin.seen] == ["GET", "HEAD", "GET"]


def test_a_date_says_nothing_of_another_file_that_a_redirect_now_leads_to(origin, start):
    fetcher, dated = start(), {"ETag": None, "Last-Modified": MONDAY}
    origin.pages |= {"/github.com/1": (200, dated, b"one"), "/github.com/2": (200, dated, b"two")}
    for name, content in (("1", b"one"), ("2", b"two")):
        origin.pages[PAGE] = 302, {"Location": name}, b""
        assert ask(fetcher, "GET", revalidate=True).sha256 == hashlib.sha256(content).hexdigest()


def test_the_hubs_files_are_checked_and_its_refusals_explained(origin, start, monkeypatch):
    fetcher, url = start(), f"https://huggingface.co/a/b/resolve/{COMMIT}/model.bin"
    origin.add_model("a/b", b"{}", DATA)
    head, sha256 = ask(fetcher, "HEAD", url), hashlib.sha256(DATA).hexdigest()
    assert (head.headers["x-repo-commit"], head.headers["x-linked-etag"]) == (COMMIT, f'"{sha256}"')
    assert not {"x-xet-hash", "set-cookie"} & head.headers.keys()
    origin.pages[f"/cdn-lfs.hf.co/{sha256}"] = b"damaged"
    with pytest.raises(errors.FetchError, match="does not have the SHA-256 that its hub states"):
        get(fetcher, url)
    origin.add_model("a/b", b"{}", DATA)
    assert get(fetcher, url) == DATA
    origin.seen.clear()
    later(monkeypatch, 10**7)
    assert get(fetcher, url) == DATA
    assert not origin.seen

    origin.pages["/huggingface.co/gated"] = 401, {"X-Error-Code": "GatedRepo"}, b""
    origin.pages["/huggingface.co/typo"] = 401, {"X-Error-Message": "Invalid username or password."}, b""
    for name, words in (("gated", "is gated"), ("typo", "no public model or data set of that name")):
        with pytest.raises(errors.FetchError, match=words):
            get(fetcher, f"https://huggingface.co/{name}")


def test_the_least_recently_used_goes_but_never_while_it_is_held(origin, start):
    fetcher = start(download_cache_bytes=1_000_000)
    origin.pages |= {f"{PAGE}/{name}": name.encode() + DATA for name in "abcde"}

    def kept():
        return "".join(
            sorted(path.read_bytes()[:1].decode() for path in fetcher.cache.folder.glob("files/*"))
        )

    with hold(fetcher, f"{URL}/a"):
        for name in "bcbd":
            time.sleep(0.02)  # a file's time is coarse
            get(fetcher, f"{URL}/{name}")
        assert kept() == "abd"
        with (
            hold(fetcher, f"{URL}/b"),
            hold(fetcher, f"{URL}/d"),
            pytest.raises(errors.NoRoom, match="in use"),
        ):
            get(fetcher, f"{URL}/e")
        assert kept() == "abd"
    assert get(fetcher, f"{URL}/e") == b"e" + DATA
    assert kept() == "bde"
    assert get(fetcher, f"{URL}/a") == b"a" + DATA
    assert fetcher.cache.used() <= 1_000_000


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None}], ids=["announced", "unannounced"])
def test_a_file_over_the_limit_is_refused_and_leaves_nothing(origin, start, headers):
    origin.pages[PAGE] = 200, headers, DATA
    fetcher = start(download_bytes=len(DATA) - 1)
    with pytest.raises(errors.TooLarge, match="TORCHYARD_DOWNLOAD_MIB"):
        get(fetcher)
    assert not list(fetcher.cache.folder.glob("drafts/*"))
    assert get(start(download_bytes=len(DATA))) == DATA


def test_a_transfer_stops_when_others_fill_the_disk_and_goes_on_later(origin, start, monkeypatch):
    disk = SimpleNamespace(total=2**40, free=3 * 2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: disk)
    monkeypatch.setattr(transfer, "_MOST_GROWTH", 1000)
    fetcher = start()
    origin.gate.clear()
    asking = begin(fetcher)
    disk.free = 2**20
    origin.gate.set()
    with pytest.raises(errors.NoRoom, match="disk has no room"):
        wait_until(asking.poll)
    disk.free = 3 * 2**30
    assert get(fetcher) == DATA


def test_time_rates_and_redirects_have_limits(origin, start):
    with pytest.raises(errors.FetchError, match="TORCHYARD_DOWNLOAD_SECONDS"):
        get(start(download_seconds=1e-9))
    origin.pages["/github.com/loop"] = 302, {"Location": "loop"}, b""
    with pytest.raises(errors.FetchError, match="more than 10 redirects"):
        get(start(), "https://github.com/loop")
    for limit, variable in (("downloads_a_minute", "A_MINUTE"), ("download_bytes_an_hour", "MIB_AN_HOUR")):
        fetcher = start(**{limit: 1})
        assert get(fetcher, f"{URL}?{limit}", ADA) == get(fetcher, f"{URL}?{limit}", ADA) == DATA
        with pytest.raises(Problem, match=variable):
            get(fetcher, f"{URL}?{limit}=2", ADA)
        assert get(fetcher, f"{URL}?{limit}=2", BO) == DATA


def test_transfers_beyond_a_persons_or_the_servers_number_wait(origin, start):
    fetcher = start(person_downloads=1, downloads_at_once=2)
    origin.gate.clear()
    begin(fetcher, f"{URL}?1", ADA)
    waiting = [Asking(fetcher, "GET", f"{URL}?2", ADA), Asking(fetcher, "GET", f"{URL}?4", OWNER)]
    waiting[0].poll()
    begin(fetcher, f"{URL}?3", BO)
    waiting[1].poll()
    time.sleep(0.1)
    assert [each.path[-1] for each in origin.seen] == ["1", "3"]
    origin.gate.set()
    for asking in waiting:
        assert wait_until(asking.poll).size == len(DATA)
        asking.file.close()


def test_visitors_and_a_server_that_is_switched_off_have_only_the_cache(origin, start, monkeypatch):
    get(start())
    later(monkeypatch, 10**7)
    for fetcher, person, words in (
        (start(), VISITOR, "visitors"),
        (start(fetch=False), OWNER, "switched off"),
    ):
        assert get(fetcher, person=person) == DATA
        with pytest.raises(errors.NotCached, match=words):
            get(fetcher, f"{URL}?new", person)
    assert len(origin.seen) == 1
