"""What the server keeps: shares and jobs in a database, and data sets and packages in its data folder."""

import contextlib
from collections.abc import Iterator


class StoreError(Exception):
    """Something could not be fetched, read or kept. The message names the cause and what to do."""


class StoreFull(StoreError):
    """The disk, or the space that the store may take, is used up. Nothing was written."""


class StoreUnavailable(StoreError):
    """The database cannot be used now, but may be later."""


@contextlib.contextmanager
def naming_file_errors() -> Iterator[None]:
    """A full disk or a forbidden file is no fault in the program, and needs no traceback."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{error.filename or 'The data folder'}: {error.strerror or error}.") from None
