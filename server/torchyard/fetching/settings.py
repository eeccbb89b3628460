"""Where the server may fetch from, and the limits on that."""

import re
from typing import Annotated

from pydantic import Field

from torchyard.fetching.sites import HOST
from torchyard.settings import MIB, parse_switch
from torchyard.variables import Count, Seconds, Size, Variables, from_text


def _parse_sites(text: str) -> list[str]:
    sites = text.replace(",", " ").split()
    for site in sites:
        if not re.fullmatch(rf"(\*\.)?{HOST}(/\S*)?", site):
            raise ValueError(f"must list sites such as example.org or *.example.org, not {site!r}")
    return sites


def _parse_mirrors(text: str) -> dict[str, str]:
    pairs = [re.fullmatch(rf"(\*|{HOST})=(https?://[^/?#]+[^?#]*)", pair) for pair in text.split()]
    if not all(pairs):
        raise ValueError("must list pairs such as huggingface.co=https://mirror.example.org/hub")
    return {pair[1]: pair[2] for pair in pairs if pair}


class FetchSettings(Variables):
    fetch: Annotated[bool, from_text(parse_switch)] = True
    download_sites: Annotated[tuple[str, ...], from_text(_parse_sites)] = ()
    download_mirrors: Annotated[dict[str, str], from_text(_parse_mirrors)] = Field(default={}, repr=False)
    download_cache_bytes: Size = 20_480 * MIB
    download_bytes: Size = 8192 * MIB
    download_bytes_an_hour: Size = 16_384 * MIB
    download_seconds: Seconds = 4 * 3600
    download_silence_seconds: Seconds = 30
    downloads_a_minute: Count = 600
    downloads_at_once: Count = 32
    person_downloads: Count = 8
