"""How a server is configured from the command line, and how values are spelt in `TORCHYARD_*` variables.

`variables` reads those that only a server needs. This module must do without pydantic, since
`python -m torchyard.check` runs where that is not installed.
"""

import contextlib
import ipaddress
import math
import os
import re
import secrets
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")

MIB = 2**20
_MOST = 2**60
"""No more than engines take for no limit."""
_TOKEN = re.compile(r"[A-Za-z0-9._~-]{1,256}")
_PREFIX = re.compile(r"(/(?!\.)[A-Za-z0-9._~-]+)*")
_OWN_PATHS = ("api", "assets", "class", "embed", "examples", "metrics", "runtime", "s", "sandbox")

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}
"""The hosts that mean every address of the machine, each with its loopback one."""


class SettingsError(Exception):
    """The message names the setting and what it should be."""


def parse_number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(text)) < math.inf:
            return value
    raise ValueError(f"must be a number above zero, not {text!r}")


def parse_count(text: str, unit: int = 1) -> int:
    return math.ceil(min(parse_number(text) * unit, _MOST))


def parse_mebibytes(text: str) -> int:
    return parse_count(text, MIB)


def describe_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{round(size / 1024**power, 1):g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def parse_switch(text: str) -> bool:
    if text not in ("0", "1"):
        raise ValueError(f"must be 0 or 1, not {text!r}")
    return text == "1"


def _parse_mirror(text: str) -> str:
    if os.path.isdir(text):
        text = Path(text).resolve().as_uri()
    if not text.startswith(("http://", "https://", "file://")):
        raise ValueError(f"must be an http or https address, or a folder, not {text!r}")
    return text.rstrip("/") + "/"


def read_variable(name: str, parse: Callable[[str], T]) -> T | None:
    """For the few that commands other than `serve` need too."""
    try:
        return parse(text) if (text := os.environ.get(name)) else None
    except ValueError as error:
        raise SettingsError(f"{name} {error}.") from None


def mirror(variable: str) -> str | None:
    """An address or a folder, as a URL that file names can be appended to."""
    return read_variable(variable, _parse_mirror)


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ipaddress.ip_address(host).is_loopback)


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def bracketed(host: str) -> str:
    """As it is written in an address."""
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class Site:
    """The address at which people reach the server, as through a proxy."""

    name: str
    origin: str
    prefix: str

    @property
    def url(self) -> str:
        return self.origin + self.prefix

    @classmethod
    def parse(cls, url: str) -> "Site":
        try:
            parts = urlsplit(url)
            usual_port = {"http": 80, "https": 443}[parts.scheme]
            name, port, prefix = parts.hostname or "", parts.port or usual_port, parts.path.removesuffix("/")
            sound = re.fullmatch("[a-z0-9._:-]+", name) and _PREFIX.fullmatch(prefix)
            if not sound or parts.username or parts.query or parts.fragment:
                raise ValueError(url)
        except (ValueError, KeyError):
            raise SettingsError(
                "--url must look like https://example.org or https://example.org/torch."
            ) from None
        if prefix and prefix.split("/")[1] in _OWN_PATHS:
            raise SettingsError(
                f"The path in --url may not begin with one of Torchyard's own: {', '.join(_OWN_PATHS)}."
            )
        return cls(name, f"{parts.scheme}://{bracketed(name)}{f':{port}' * (port != usual_port)}", prefix)


def default_data_dir() -> Path:
    import platformdirs  # here, since the GPU tests import this module without it

    return platformdirs.user_data_path("torchyard")


def cache_dir() -> Path:
    if chosen := os.environ.get("TORCHYARD_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("torchyard")


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    host: str
    port: int
    device: str
    data_dir: Path = field(default_factory=default_data_dir)
    database_url: str | None = field(default=None, repr=False)
    allow_unconfined: bool = False
    public: bool = False
    site: Site | None = None
    log: str | None = None
    """A file, or "-" for standard error. By default a file in the data folder."""
    ray: str | None = None
    """The address of the cluster that engines run on."""

    def __post_init__(self) -> None:
        if not _TOKEN.fullmatch(self.token):
            raise SettingsError("A token is 1 to 256 characters, each a letter, a digit or one of . _ ~ -")

    @property
    def log_file(self) -> Path | None:
        return None if self.log == "-" else Path(self.log or self.data_dir / "events.jsonl")


def stored_token(data_dir: Path) -> str:
    """The token kept in the data folder, made on first use, so that open tabs survive a restart."""
    path = data_dir / "token"
    try:
        if not path.exists():
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=data_dir, delete=False) as draft:  # mode 600
                draft.write(secrets.token_urlsafe(24) + "\n")
            os.replace(draft.name, path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        token = path.read_text(errors="replace").strip()
    except OSError as error:
        raise SettingsError(
            f"Cannot keep a token in {data_dir}: {error.strerror}. Choose another --data-dir or pass --token."
        ) from error
    if not _TOKEN.fullmatch(token):
        raise SettingsError(f"{path} does not hold a token. Delete it to have a new one made.")
    return token
