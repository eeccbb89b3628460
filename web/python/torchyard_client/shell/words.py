"""Turns a word into arguments, in bash's order: braces, `~`, variables and commands, splitting, and globs."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterator

from torchyard_client.shell.call import Unsupported
from torchyard_client.shell.syntax import Quoted, Substitution, Variable, Word

MAX_FROM_BRACES = 100_000

Evaluate = Callable[[Variable | Substitution], str]


def expand(word: Word, evaluate: Evaluate) -> list[str]:
    return [
        argument
        for each in _without_braces(word)
        for field in _fields(_with_home(each, evaluate), evaluate)
        for argument in _matches(field)
    ]


def expand_whole(word: Word, evaluate: Evaluate) -> str:
    """As the value of an assignment, which is neither split nor matched against files."""
    return "".join(
        part if isinstance(part, str) else part.text if isinstance(part, Quoted) else evaluate(part)
        for part in _with_home(word, evaluate)
    )


def _without_braces(word: Word) -> list[Word]:
    done: list[Word] = []
    pending = [word]
    while pending:
        if choices := _choices(each := pending.pop()):
            pending += reversed(choices)
        else:
            done.append(each)
        _check_count(len(done) + len(pending))
    return done


def _check_count(count: int) -> None:
    if count > MAX_FROM_BRACES:
        raise Unsupported(f"making more than {MAX_FROM_BRACES:,} words from braces")


def _choices(word: Word) -> list[Word]:
    """The words that its first list or range in braces makes."""
    for start in (index for index, part in enumerate(word) if part == "{"):
        depth, cuts = 0, [start]
        for end in range(start, len(word)):
            depth += (word[end] == "{") - (word[end] == "}")
            if depth == 0 or (depth == 1 and word[end] == ","):
                cuts.append(end)
            if depth == 0:
                items = [word[left + 1 : right] for left, right in itertools.pairwise(cuts)]
                if items := (items if len(items) > 1 else _range(items[0])):
                    return [[*word[:start], *item, *word[end + 1 :]] for item in items]
                break
    return []


def _range(inside: Word) -> list[Word]:
    text = "".join(part if isinstance(part, str) else " " for part in inside)
    if not (found := re.fullmatch(r"([0-9]{1,18})\.\.([0-9]{1,18})", text)):
        if re.fullmatch(r"-?\w+(\.\.-?\w+)+", text):
            raise Unsupported(f"the range `{{{text}}}`")
        return []
    first, last = int(found[1]), int(found[2])
    _check_count(abs(last - first))
    width = max(map(len, found.groups())) if re.search(r"\b0[0-9]", text) else 0
    step = 1 if first <= last else -1
    return [[*str(number).zfill(width)] for number in range(first, last + step, step)]


def _with_home(word: Word, evaluate: Evaluate) -> Word:
    if word[:1] != ["~"]:
        return word
    if word[1:2] in ([], ["/"]):
        return [Quoted(evaluate(Variable("HOME", True)) or os.path.expanduser("~")), *word[1:]]
    raise Unsupported("`~` before a name")


def _fields(word: Word, evaluate: Evaluate) -> Iterator[list[str | Quoted]]:
    field: list[str | Quoted] = []
    for part in word:
        if isinstance(part, str | Quoted):
            field.append(part)
        elif part.is_quoted:
            field.append(Quoted(evaluate(part)))
        else:
            for character in evaluate(part):
                if character not in " \t\n":
                    field.append(character)
                elif field:
                    yield field
                    field = []
    if field:
        yield field


def _matches(field: list[str | Quoted]) -> list[str]:
    text = "".join(part if isinstance(part, str) else part.text for part in field)
    if not {"*", "?", "["} & set(field):
        return [text]
    pattern = "".join(part if isinstance(part, str) else glob.escape(part.text) for part in field)
    if "[[:" in pattern:
        raise Unsupported(f"the class of characters in `{text}`")
    return sorted(glob.glob(pattern.replace("[^", "[!"))) or [text]
