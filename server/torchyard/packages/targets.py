"""The Python that packages are chosen for: the browser's, or under `torchyard run` this one."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.markers import default_environment
from packaging.requirements import Requirement

from packaging import tags

PYTHON = (3, 14, 2)
PLATFORM = "pyemscripten_2026_0_wasm32"
INTERPRETER = "cp{}{}".format(*PYTHON)


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    """As it stands in a sentence."""
    ranks: Mapping[tags.Tag, int]
    markers: Mapping[str, str]

    def rank(self, wheel_tags: Iterable[tags.Tag]) -> int | None:
        """Lower is better, and None is a wheel that does not fit."""
        return min((self.ranks[tag] for tag in wheel_tags if tag in self.ranks), default=None)

    def needs(self, requirement: Requirement, extra: str = "") -> bool:
        return requirement.marker is None or requirement.marker.evaluate({**self.markers, "extra": extra})


def _ranked(best_first: Iterable[tags.Tag]) -> dict[tags.Tag, int]:
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(best_first))}


_PLATFORMS = [PLATFORM, PLATFORM.replace("pyemscripten", "pyodide")]
_FULL_VERSION = "{}.{}.{}".format(*PYTHON)

BROWSER = Target(
    "the browser",
    _ranked(
        [
            *tags.cpython_tags(PYTHON[:2], [INTERPRETER], _PLATFORMS),
            *tags.compatible_tags(PYTHON[:2], INTERPRETER, _PLATFORMS),
        ]
    ),
    {
        "implementation_name": "cpython",
        "implementation_version": _FULL_VERSION,
        "os_name": "posix",
        "platform_machine": "wasm32",
        "platform_python_implementation": "CPython",
        "platform_release": "5.0.3",
        "platform_system": "Emscripten",
        "platform_version": "#1",
        "python_full_version": _FULL_VERSION,
        "python_version": "{}.{}".format(*PYTHON),
        "sys_platform": "emscripten",
    },
)


@functools.cache
def this_python() -> Target:
    markers = {name: str(value) for name, value in default_environment().items()}
    return Target("this machine", _ranked(tags.sys_tags()), markers)
