"""How a server is configured. The command line fills in the common settings; the rest are variables only."""

import math
import os
import re
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{1,256}")


class SettingsError(Exception):
    """The message names the setting and what it should be."""


def _number(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    if not text:
        return default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise SettingsError(f"{variable} must be a number above zero, not {text!r}.")
    return value


def _switch(variable: str, default: bool) -> bool:
    text = os.environ.get(variable)
    if text and text not in ("0", "1"):
        raise SettingsError(f"{variable} must be 0 or 1, not {text!r}.")
    return text == "1" if text else default


def _names(variable: str) -> frozenset[str]:
    return frozenset(os.environ.get(variable, "").lower().replace(",", " ").split())


def mirror(variable: str) -> str | None:
    """An address or a folder, as a URL that file names can be appended to."""
    text = os.environ.get(variable)
    if not text:
        return None
    if os.path.isdir(text):
        text = Path(text).resolve().as_uri()
    if not text.startswith(("http://", "https://", "file://")):
        raise SettingsError(f"{variable} must be an http or https address, or a folder, not {text!r}.")
    return text.rstrip("/") + "/"


def default_data_dir() -> Path:
    return platformdirs.user_data_path("torchyard")


def _engine_memory_bytes() -> int:
    physical_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20
    return int(_number("TORCHYARD_ENGINE_MEMORY_MIB", 0.75 * physical_mib) * 2**20)


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    host: str
    port: int
    device: str
    data_dir: Path = field(default_factory=default_data_dir)
    allowed_hosts: frozenset[str] = field(default_factory=lambda: _names("TORCHYARD_ALLOWED_HOSTS"))
    max_runs: int = field(default_factory=lambda: math.ceil(_number("TORCHYARD_MAX_RUNS", 32)))
    idle_seconds: float = field(default_factory=lambda: _number("TORCHYARD_IDLE_SECONDS", 600))
    job_seconds: float = field(default_factory=lambda: _number("TORCHYARD_JOB_SECONDS", 3600))
    engine_memory_bytes: int = field(default_factory=_engine_memory_bytes)
    confine: bool = field(default_factory=lambda: _switch("TORCHYARD_CONFINE", True))
    package_mirror: str | None = field(default_factory=lambda: mirror("TORCHYARD_PACKAGE_MIRROR"))
    dataset_mirror: str | None = field(default_factory=lambda: mirror("TORCHYARD_DATASET_MIRROR"))

    def __post_init__(self) -> None:
        if not _TOKEN.fullmatch(self.token):
            raise SettingsError("A token is 1 to 256 characters, each a letter, a digit or one of . _ ~ -")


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
