"""Has the engine compute the checksum of an archive that lies on the server."""

import functools
from typing import Any

from torchyard_client.files import stored


def patch(module: Any) -> None:
    own = module.calculate_md5

    @functools.wraps(own)
    def calculate_md5(fpath: Any, chunk_size: int = 2**20) -> str:
        with open(fpath, "rb") as file:
            place = stored.of(file)
        return stored.md5(place) if place else str(own(fpath, chunk_size))

    module.calculate_md5 = calculate_md5
