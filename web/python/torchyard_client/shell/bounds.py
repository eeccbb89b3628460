"""What a shell line may remove or overwrite: the contents of the project's folder and of the temporary ones.

Lessons are written for a machine that is thrown away afterwards, and `torchyard run` has the user's own disk. This
guards against such lines. It is no sandbox, since a cell's Python can do whatever its user can.
"""

import os
from pathlib import Path


class OutOfBounds(Exception):
    pass


class Bounds:
    def __init__(self) -> None:
        self.project = Path.cwd()
        self._not_the_projects: set[str] = set()

    def set_project(self, folder: Path) -> None:
        self.project = folder.resolve()
        # A notebook that lies in the home folder does not make a project of all that is there.
        self._not_the_projects = set(os.listdir(folder)) if _home().is_relative_to(self.project) else set()

    def check_removal(self, path: str) -> None:
        """Removing or moving a link leaves its target alone."""
        folder, name = os.path.split(path)
        is_link = name not in ("", ".", "..") and os.path.islink(path)
        self._check(path, Path(folder).resolve() / name if is_link else Path(path).resolve(), "remove")

    def check_writing(self, path: str) -> None:
        """A new file may be made anywhere, since that loses nothing."""
        if os.path.exists(path) and not os.path.isdir(path):
            self._check(path, Path(path).resolve(), "change")

    def _check(self, path: str, place: Path, verb: str) -> None:
        if not self._allows(place):
            raise OutOfBounds(
                f"refusing to {verb} '{path}': a shell line may do that only inside the project's folder "
                f"({self.project}) and the temporary folders"
                + (", and in a home folder only to what this run made" if self._not_the_projects else "")
            )

    def _allows(self, place: Path) -> bool:
        import tempfile

        if self.project.is_relative_to(place) or _home().is_relative_to(place):
            return False
        if place.is_relative_to(self.project):
            return place.relative_to(self.project).parts[0] not in self._not_the_projects
        temporary = {Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp")}
        return any(
            folder in place.parents and (_home() in folder.parents or not place.is_relative_to(_home()))
            for folder in temporary - {_home()}
        )


def _home() -> Path:
    return Path(os.path.expanduser("~")).resolve()


bounds = Bounds()
