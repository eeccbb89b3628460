"""What is particular to Hugging Face's hub."""

import re
from collections.abc import Mapping

import httpx

HOST = "huggingface.co"

# Xet's headers are left out, so that clients ask for the plain file.
_FACTS = ("x-repo-commit", "x-linked-etag", "x-linked-size", "x-error-code", "x-error-message")
_AT_A_COMMIT = re.compile(r"/(resolve|revision|tree)/[0-9a-f]{40}(/|$)")

_GATED = (
    "This model or data set is gated: Hugging Face gives it only to accounts that have accepted its terms, and a "
    "Torchyard server downloads with no account and passes on no token. Choose an open one, add its files to "
    "your project, or use `torchyard run` with your own token."
)
_MISSING = (
    "Hugging Face has no public model or data set of that name. Check its spelling. A Torchyard server "
    "downloads with no account, so it cannot get a private one."
)


def facts(url: httpx.URL, headers: httpx.Headers) -> dict[str, str]:
    return {name: headers[name] for name in _FACTS if name in headers} if url.host == HOST else {}


def lacks_facts(url: httpx.URL, headers: Mapping[str, str]) -> bool:
    """Some mirrors tell a file's commit only in answer to a HEAD, and `huggingface_hub` fails without it."""
    return url.host == HOST and "/resolve/" in url.path and "x-repo-commit" not in headers


def is_immutable(url: httpx.URL) -> bool:
    return url.host == HOST and bool(_AT_A_COMMIT.search(url.path))


def promised_sha256(headers: Mapping[str, str]) -> str | None:
    match = re.fullmatch(r'"?([0-9a-f]{64})"?', headers.get("x-linked-etag", ""))
    return match[1] if match else None


def explanation(url: httpx.URL, status: int, headers: Mapping[str, str]) -> str | None:
    """The hub's own advice is to log in, which would not help."""
    code = headers.get("x-error-code")
    if code == "GatedRepo":
        return _GATED
    return _MISSING if url.host == HOST and (status == 401 or code == "RepoNotFound") else None
