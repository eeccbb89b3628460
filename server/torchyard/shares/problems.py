"""Why a share is refused, or not found."""

from torchyard.http.problems import Problem

NO_SUCH_SHARE = "There is no such share. It may have expired or been deleted, or its link may be cut short."


def no_such_share() -> Problem:
    return Problem(404, "no-such-share", NO_SUCH_SHARE)


def too_large(field: str, what: str, limit: int) -> Problem:
    return Problem(
        413, "too-large", f"{what} over this server's limit of {limit / 2**20:g} MiB.", field=field
    )
