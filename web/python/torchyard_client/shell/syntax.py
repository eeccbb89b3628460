"""Reads a script into a tree. All of it is read first, so syntax that we lack stops it before it does anything."""

import re
from typing import NamedTuple

from torchyard_client.shell.call import Failure, Unsupported

MAX_DEPTH = 50
NAME = r"[A-Za-z_][A-Za-z0-9_]*"


class Quoted(NamedTuple):
    text: str


class Variable(NamedTuple):
    name: str
    is_quoted: bool


class Substitution(NamedTuple):
    script: "Script"
    is_quoted: bool


Word = list[str | Quoted | Variable | Substitution]
"""Each `str` is one character that was not quoted."""


class Redirection(NamedTuple):
    descriptor: int
    operator: str
    target: Word


class Simple(NamedTuple):
    assignments: list[tuple[str, Word]]
    words: list[Word]


class Subshell(NamedTuple):
    script: "Script"


class If(NamedTuple):
    branches: list[tuple["Script", "Script"]]
    otherwise: "Script"


class For(NamedTuple):
    name: str
    words: list[Word]
    body: "Script"


class Stage(NamedTuple):
    command: Simple | Subshell | If | For
    redirections: list[Redirection]


class Pipeline(NamedTuple):
    joint: str
    """What joins it to the one before: `;`, `&&` or `||`."""
    is_negated: bool
    stages: list[Stage]


Script = list[Pipeline]

_BLANKS = r"(?:[ \t\r]|\\\r?\n)*(?:#[^\n]*)?"
_WORD_ENDS = " \t\r\n;&|<>()"
_WHOLE = r"(?=[\s;&|<>()]|\Z)"
_CLOSERS = rf"\)|\Z|(?:then|elif|else|fi|do|done){_WHOLE}"
_LACKING = {
    rf"(?:while|until|case|select|function|coproc|time|\[\[|\{{){_WHOLE}": "the keyword `{}`",
    r"\(\(": "arithmetic with `{}`",
    rf"{NAME} *\(\)": "defining a function, as in `{}`,",
    rf"{NAME}(?:\+=|=\()": "the assignment `{}`",
}


def parse(source: str) -> Script:
    if "\0" in source:
        raise Failure("syntax error: the line holds a null character", 2)
    reader = _Reader(source)
    script = reader.script()
    reader.expect(r"\Z", "the end")
    return script


class _Reader:
    def __init__(self, source: str) -> None:
        self._source, self._at, self._depth = source, 0, 0

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern).match(self._source, self._at)

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := self._peek(pattern):
            self._at = found.end()
        return found

    def _token(self, pattern: str) -> re.Match[str] | None:
        self._take(_BLANKS)
        return self._take(pattern)

    def _skip_lines(self) -> None:
        while self._token(r"\n"):
            pass

    def expect(self, pattern: str, wanted: str) -> re.Match[str]:
        if found := self._token(pattern):
            return found
        raise self._fault(wanted)

    def _keyword(self, word: str) -> None:
        self.expect(word + _WHOLE, f"`{word}`")

    def _fault(self, wanted: str) -> Failure:
        rest = self._source[self._at :].partition("\n")[0][:30]
        return Failure(f"syntax error: expected {wanted}, but found {f'`{rest}`' if rest else 'no more'}", 2)

    def script(self) -> Script:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unsupported(f"nesting more than {MAX_DEPTH} deep")
        script: Script = []
        self._skip_lines()
        while not self._peek(_CLOSERS):
            script.append(self._pipeline(";"))
            while joint := self._token(r"&&|\|\|"):
                self._skip_lines()
                script.append(self._pipeline(joint[0]))
            if self._peek("&"):
                raise Unsupported("running in the background with `&`")
            if not self._take(r"[;\n]"):
                break
            self._skip_lines()
        self._depth -= 1
        return script

    def _pipeline(self, joint: str) -> Pipeline:
        is_negated = bool(self._token(r"!(?=\s)"))
        stages = [self._stage()]
        while self._token(r"\|(?!\|)"):
            self._skip_lines()
            stages.append(self._stage())
        return Pipeline(joint, is_negated, stages)

    def _stage(self) -> Stage:
        for pattern, subject in _LACKING.items():
            if found := self._token(pattern):
                raise Unsupported(subject.format(found[0]))
        command: Subshell | If | For
        if self._take(r"\("):
            command = Subshell(self.script())
            self.expect(r"\)", "`)`")
        elif self._take("if" + _WHOLE):
            command = self._if()
        elif self._take("for" + _WHOLE):
            command = self._for()
        else:
            return self._simple()
        redirections: list[Redirection] = []
        while more := self._redirections():
            redirections += more
        return Stage(command, redirections)

    def _if(self) -> If:
        branches: list[tuple[Script, Script]] = []
        while not branches or self._token("elif" + _WHOLE):
            condition = self.script()
            self._keyword("then")
            branches.append((condition, self.script()))
        otherwise = self.script() if self._token("else" + _WHOLE) else []
        self._keyword("fi")
        return If(branches, otherwise)

    def _for(self) -> For:
        name = self.expect(NAME, "a name after `for`")[0]
        self._keyword("in")
        words = list(iter(self._word, []))
        self.expect(r"[;\n]", "`;`")
        self._skip_lines()
        self._keyword("do")
        body = self.script()
        self._keyword("done")
        return For(name, words, body)

    def _simple(self) -> Stage:
        command, redirections = Simple([], []), []
        while True:
            if more := self._redirections():
                redirections += more
            elif not command.words and (assigned := self._token(f"({NAME})=")):
                command.assignments.append((assigned[1], self._rest_of_word()))
            elif word := self._word():
                command.words.append(word)
            elif command.words or command.assignments or redirections:
                return Stage(command, redirections)
            else:
                raise self._fault("a command")

    def _redirections(self) -> list[Redirection]:
        if found := self._token(r"<<<|<<|<&|<>|>\||[<>]\(|(?:[3-9]|[0-9]{2,})[<>]|0>|[12]<"):
            raise Unsupported(f"the redirection `{found[0]}`")
        if not (found := self._take(r"([012]?)(>>|>&|>|<)|&(>>?)")):
            return []
        if not (target := self._word()):
            raise self._fault(f"a file after `{found[0]}`")
        if found[3]:
            return [Redirection(1, found[3], target), Redirection(2, ">&", ["1"])]
        if found[2] == ">&" and target not in (["1"], ["2"]):
            raise Unsupported("`>&` to anything but 1 or 2")
        return [Redirection(int(found[1] or found[2] != "<"), found[2], target)]

    def _word(self) -> Word:
        self._take(_BLANKS)
        return self._rest_of_word()

    def _rest_of_word(self) -> Word:
        word: Word = []
        while self._source[self._at : self._at + 1] not in _WORD_ENDS:  # nor is it empty
            if found := self._take(r"'([^']*)'|\\\r?\n|\\(.|\Z)"):
                if found.lastindex:
                    word.append(Quoted(found[found.lastindex]))
            elif self._peek("'"):
                raise self._fault("a closing quote")
            elif self._take('"'):
                word += self._double_quoted()
            else:
                word.append(self._expansion(is_quoted=False) or self._character())
        return word

    def _double_quoted(self) -> Word:
        word: Word = [Quoted("")]
        while not self._take('"'):
            if self._peek(r"\Z"):
                raise self._fault("a closing quote")
            if found := self._take(r'\\(["$`\\])|\\\n'):
                word.append(Quoted(found[1] or ""))
            else:
                word.append(self._expansion(is_quoted=True) or Quoted(self._character()))
        return word

    def _character(self) -> str:
        self._at += 1
        return self._source[self._at - 1]

    def _expansion(self, is_quoted: bool) -> Variable | Substitution | None:
        if found := self._take(rf"\$({NAME}|\?)|\$\{{({NAME})\}}"):
            return Variable(found[1] or found[2], is_quoted)
        if self._take(r"\$\((?!\()"):
            script = self.script()
            self.expect(r"\)", "`)`")
            return Substitution(script, is_quoted)
        if self._peek("`"):
            raise Unsupported("a command in backquotes", "Write $(command).")
        if found := self._peek(
            r"\$(?:\{[^}\n]{0,30}\}?|\(\(|[-0-9@*#$!\[]" + (")" if is_quoted else "|['\"])")
        ):
            raise Unsupported(f"the expansion `{found[0]}`")
        return None
