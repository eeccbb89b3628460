"""Why an address was not fetched. Scripts see these sentences, so none names a mirror, a proxy or a path on disk."""

from torchyard.http.problems import NamedProblem


class FetchError(NamedProblem):
    status, kind = 502, "fetch-failed"


class Unreachable(FetchError):
    """It may work later, and meanwhile a cached copy will do."""

    kind = "unreachable"


class Refused(FetchError):
    """The origin answered, but not with the file."""

    def __init__(self, host: str, origin_status: int, detail: str) -> None:
        super().__init__(f"{host} answered with status {origin_status}. {detail}".strip())
        self.origin_status = origin_status


class BadAddress(FetchError):
    status, kind = 422, "bad-address"


class PrivateAddress(FetchError):
    status, kind = 403, "private-address"


class NotCached(FetchError):
    """The person gets only what is cached."""

    status, kind = 403, "not-cached"


class TooLarge(FetchError):
    status, kind = 413, "too-large"


class NoRoom(FetchError):
    status, kind = 507, "cache-full"


class NotListed(FetchError):
    status, kind = 403, "not-listed"

    def __init__(self, host: str, url: str) -> None:
        super().__init__(f"{host} is not among the sites that this server downloads from.")
        self.host, self.url = host, url
