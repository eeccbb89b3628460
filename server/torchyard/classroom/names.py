"""People's names: which are allowed, and which count as the same."""

import itertools
import unicodedata
from collections.abc import Callable

from torchyard.http.problems import invalid

MAX_LENGTH = 60

_JOINERS = "\u200c\u200d"  # invisible, but some scripts are spelt with them


def checked(given: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", given).split())
    if not any(character.isalnum() for character in name) or len(name) > MAX_LENGTH:
        raise invalid("name", f"must have a letter or a digit, and at most {MAX_LENGTH} characters")
    if any(unicodedata.category(each) in ("Cc", "Cf", "Cs") and each not in _JOINERS for each in name):
        raise invalid("name", "may not hold invisible characters")
    if name.startswith("["):  # the owner's page writes "[owner]"
        raise invalid("name", "may not begin with [")
    return name


def key(name: str) -> str:
    """The same for names that differ only in case, spacing, or how a keyboard spells them. It is stored."""
    plain = "".join(each for each in name.replace("\u2019", "'") if each not in _JOINERS)
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain).casefold()).split())


def numbered(name: str, is_taken: Callable[[str], bool]) -> str:
    """A second Sam is told apart as `Sam (2)`. `is_taken` is given keys."""
    others = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], others) if not is_taken(key(each)))
