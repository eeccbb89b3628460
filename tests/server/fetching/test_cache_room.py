"""Downloads can be had again, so they give way to what is stored."""

import shutil

import pytest

from torchyard.accounts.settings import StoreSettings
from torchyard.fetching.errors import NoRoom
from torchyard.fetching.fetcher import Fetcher

GIB = 2**30


def test_a_servers_cache_leaves_room_for_the_largest_file_beside_the_reserve(tmp_path, monkeypatch):
    disk = shutil.disk_usage(tmp_path)._replace(total=100 * GIB, free=5 * GIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    for store, most in ((StoreSettings(), GIB), (None, 9 * GIB // 2)):
        cache = Fetcher(tmp_path, store=store).cache
        with cache.draft("https://example.org/model.pt") as draft:
            cache.make_room(draft, most)
            with pytest.raises(NoRoom, match="disk has no room"):
                cache.make_room(draft, most + 1)
