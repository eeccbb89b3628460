"""What a project's files look like in a body, whether it is saved, shared or handed in."""

from collections.abc import Collection

from torchyard.http.bodies import Strict, check_line
from torchyard.http.problems import invalid

MAX_FILES = 1000
MAX_PATH_LENGTH = 200


class Binary(Strict):
    base64: str


def check_paths(paths: Collection[str], field: str) -> None:
    """They must name files that can lie in one folder together, and inside it."""
    for path in paths:
        place = f"{field}.{path}"
        parts = path.split("/", MAX_PATH_LENGTH)
        if len(path) > MAX_PATH_LENGTH or "\\" in path or {"", ".", ".."} & set(parts):
            raise invalid(
                place, f"name a file like model.py or data/train.csv, in up to {MAX_PATH_LENGTH} characters"
            )
        check_line(path, place)
        if any("/".join(parts[:end]) in paths for end in range(1, len(parts))):
            raise invalid(place, "lies in a folder that has the name of another file")
