"""How a server is configured. The command line fills in the common settings; the rest are variables only."""

import ipaddress
import math
import os
import re
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{1,256}")
_PREFIX = re.compile(r"(/(?!\.)[A-Za-z0-9._~-]+)*")
_OWN_PATHS = ("api", "assets", "class", "embed", "examples", "metrics", "runtime", "s", "sandbox")
_DAY = 24 * 3600
_CENTURY = 36_500 * _DAY

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}
"""The hosts that mean every address of the machine, each with its loopback one."""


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


def _count(variable: str, default: int) -> int:
    return field(default_factory=lambda: math.ceil(_number(variable, default)))


def _mebibytes(variable: str, default: int, most: int = 2**30) -> int:
    def read() -> int:
        if (value := _number(variable, default)) > most:
            raise SettingsError(f"{variable} must be at most {most}.")
        return math.ceil(value * 2**20)

    return field(default_factory=read)


def _seconds(variable: str, default: float, unit: float = 1) -> float:
    return field(default_factory=lambda: min(_number(variable, default) * unit, _CENTURY))


@dataclass(frozen=True)
class Limits:
    """On what is stored. docs/reference/rest.md, docs/teach/classroom.md and docs/learn/federated.md explain each."""

    store_bytes: int = _mebibytes("TORCHYARD_STORE_MIB", 4096)
    share_bytes: int = _mebibytes("TORCHYARD_SHARE_MIB", 32, most=1024)
    recording_bytes: int = _mebibytes("TORCHYARD_RECORDING_MIB", 16, most=1024)
    unpacked_recording_bytes: int = _mebibytes("TORCHYARD_UNPACKED_RECORDING_MIB", 128)
    share_seconds: float = _seconds("TORCHYARD_SHARE_DAYS", 90, _DAY)
    shares_a_minute: int = _count("TORCHYARD_SHARES_A_MINUTE", 60)
    job_bytes: int = _mebibytes("TORCHYARD_JOB_MIB", 256)
    job_seconds: float = _seconds("TORCHYARD_JOB_SECONDS", 3600)
    job_kept_seconds: float = _seconds("TORCHYARD_JOB_DAYS", 30, _DAY)
    jobs_kept: int = _count("TORCHYARD_JOBS_KEPT", 1000)
    jobs_a_minute: int = _count("TORCHYARD_JOBS_A_MINUTE", 300)
    running_jobs: int = _count("TORCHYARD_RUNNING_JOBS", 2)
    unfinished_jobs: int = _count("TORCHYARD_UNFINISHED_JOBS", 16)
    job_engines: int = _count("TORCHYARD_JOB_ENGINES", 4)
    checkpoint_seconds: float = _seconds("TORCHYARD_CHECKPOINT_SECONDS", 5)
    experiment_bytes: int = _mebibytes("TORCHYARD_EXPERIMENT_MIB", 16, most=1024)
    experiment_seconds: float = _seconds("TORCHYARD_EXPERIMENT_DAYS", 30, _DAY)
    experiment_requests_a_minute: int = _count("TORCHYARD_EXPERIMENT_REQUESTS_A_MINUTE", 6000)
    person_store_bytes: int = _mebibytes("TORCHYARD_PERSON_STORE_MIB", 256)
    person_jobs: int = _count("TORCHYARD_PERSON_JOBS", 2)
    joins_a_minute: int = _count("TORCHYARD_JOINS_A_MINUTE", 600)
    hand_in_bytes: int = _mebibytes("TORCHYARD_HAND_IN_MIB", 8, most=1024)
    hand_ins_kept: int = _count("TORCHYARD_HAND_INS_KEPT", 5)
    hand_ins_a_minute: int = _count("TORCHYARD_HAND_INS_A_MINUTE", 10)


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)
    host: str
    port: int
    device: str
    data_dir: Path = field(default_factory=default_data_dir)
    database_url: str | None = field(default=None, repr=False)
    allowed_hosts: frozenset[str] = field(default_factory=lambda: _names("TORCHYARD_ALLOWED_HOSTS"))
    limits: Limits = field(default_factory=Limits)
    allow_unconfined: bool = False
    public: bool = False
    site: Site | None = None
    log: str | None = None
    """A file, or "-" for standard error. By default a file in the data folder."""
    ray: str | None = None
    """The address of the cluster that engines run on."""
    ray_gpus: float = field(default_factory=lambda: _number("TORCHYARD_RAY_GPUS", math.inf))
    package_mirror: str | None = field(default_factory=lambda: mirror("TORCHYARD_PACKAGE_MIRROR"))
    dataset_mirror: str | None = field(default_factory=lambda: mirror("TORCHYARD_DATASET_MIRROR"))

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
