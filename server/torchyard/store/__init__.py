"""What the server keeps in its data folder: data sets, and packages for the browser."""

import contextlib
from collections.abc import Iterator


class StoreError(Exception):
    """Something could not be fetched, read or kept. The message names the cause and what to do."""


@contextlib.contextmanager
def naming_file_errors() -> Iterator[None]:
    """A full disk or a forbidden file is no fault in the program, and needs no traceback."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{error.filename or 'The data folder'}: {error.strerror or error}.") from None
