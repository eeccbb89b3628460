"""What a script and its server agree on about downloads.

A script asks about an address until the answer's `state` is "ready" or "failed", and then reads the body in
pieces by its SHA-256. Before that the state is "fetching", with `done`, `total` and the site's `silence` in
seconds, or "asking" while a person has yet to say whether the script may. A failure has a `kind` and a `detail`.
"""

from collections.abc import Iterable

MAX_URL_CHARS = 4096
PIECE_BYTES = 4 * 2**20


def is_listed(host: str, path: str, sites: Iterable[str]) -> bool:
    """A site is a host, `*.` and a domain, or a host and the beginning of a path."""
    for site in sites:
        name, slash, folder = site.partition("/")
        is_host = host.endswith(name[1:]) if name.startswith("*.") else host == name
        if is_host and path.startswith(slash + folder):
            return True
    return False
