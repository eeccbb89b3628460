"""Runs a script's tree. The stages of a pipe run one after another, each on all that the last one wrote."""

import contextlib
import dataclasses
import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import TextIO

from torchyard_client.shell import commands, syntax, words
from torchyard_client.shell.bounds import OutOfBounds
from torchyard_client.shell.call import Call, Failure, TextSink, Unsupported, reason, whole_number
from torchyard_client.transport.control import control

_PIPE_BYTES_IN_MEMORY = 2**24


class _Exit(Exception):
    pass


def run_script(source: str, stdout: TextIO, stderr: TextIO) -> int:
    streams = Call("sh", [], {}, io.BytesIO(), TextSink(stdout, stdout is sys.stdout), TextSink(stderr))
    shell = _Shell(stderr, dict(os.environ))
    try:
        with shell.reporting(streams):
            shell.run_apart(syntax.parse(source), streams)
        return shell.status
    finally:
        stdout.flush()
        stderr.flush()


@dataclasses.dataclass
class _Shell:
    notices: TextIO
    """For what no redirection should hide."""
    environment: dict[str, str]
    variables: dict[str, str] = dataclasses.field(default_factory=dict)
    """Those that are not exported."""
    settings: frozenset[str] = frozenset()
    status: int = 0
    is_testing: bool = False
    """Whether a failure is an answer, which `set -e` lets pass."""

    @contextlib.contextmanager
    def reporting(self, call: Call) -> Iterator[None]:
        try:
            yield
        except (Unsupported, OutOfBounds) as error:
            self.notices.write(f"{call.name}: {error}\n")
            self.status = getattr(error, "status", 1)
        except Failure as error:
            call.complain(str(error))
            self.status = error.status
        except OSError as error:
            call.complain(f"{error.filename}: {reason(error)}" if error.filename else reason(error))
            self.status = 1

    @contextlib.contextmanager
    def _subshell(self) -> Iterator["_Shell"]:
        shell = dataclasses.replace(self, environment=dict(self.environment), variables=dict(self.variables))
        shell.environment["PWD"] = folder = os.getcwd()
        try:
            with contextlib.suppress(_Exit):
                yield shell
            self.status = shell.status
        finally:
            with contextlib.suppress(FileNotFoundError):  # the script removed it
                os.chdir(folder)

    def run_apart(self, script: syntax.Script, streams: Call) -> None:
        with self._subshell() as shell:
            shell._script(script, streams)

    def _script(self, script: syntax.Script, streams: Call, is_condition: bool = False) -> None:
        was_testing = self.is_testing
        for index, pipeline in enumerate(script):
            if pipeline.joint != ";" and (pipeline.joint == "&&") != (self.status == 0):
                continue
            control.safe_point()
            is_tested = index + 1 < len(script) and script[index + 1].joint != ";"
            self.is_testing = was_testing or is_condition or is_tested or pipeline.is_negated
            self._pipeline(pipeline.stages, streams)
            is_compound = isinstance(pipeline.stages[-1].command, syntax.If | syntax.For)
            if pipeline.is_negated:
                self.status = int(not self.status)
            elif self.status and "errexit" in self.settings and not (self.is_testing or is_compound):
                raise _Exit
        self.is_testing = was_testing

    def _pipeline(self, stages: list[syntax.Stage], streams: Call) -> None:
        if len(stages) == 1:
            return self._stage(stages[0], streams)
        stdin, failed = streams.stdin, 0
        with contextlib.ExitStack() as pipes:
            for stage in stages:
                pipe = pipes.enter_context(tempfile.SpooledTemporaryFile(_PIPE_BYTES_IN_MEMORY))
                stdout = streams.stdout if stage is stages[-1] else pipe
                with self._subshell() as shell:
                    shell._stage(stage, dataclasses.replace(streams, stdin=stdin, stdout=stdout))
                pipe.seek(0)
                stdin, failed = pipe, self.status or failed
        if "pipefail" in self.settings:
            self.status = failed

    def _stage(self, stage: syntax.Stage, streams: Call) -> None:
        call, command = dataclasses.replace(streams), stage.command
        with contextlib.ExitStack() as files, self.reporting(call):
            # As in bash, `ls * > new` does not see the file that it makes.
            arguments = self._arguments(command, call) if isinstance(command, syntax.Simple) else []
            for redirection in stage.redirections:
                self._redirect(redirection, call, files)
            match command:
                case syntax.Simple():
                    self._simple(command, arguments, call)
                case syntax.Subshell():
                    self.run_apart(command.script, call)
                case syntax.If():
                    self._if(command, call)
                case syntax.For():
                    values, self.status = self._expand(command.words, call), 0
                    for value in values:
                        self._assign(command.name, value)
                        self._script(command.body, call)

    def _if(self, command: syntax.If, streams: Call) -> None:
        for condition, body in command.branches:
            self._script(condition, streams, is_condition=True)
            if self.status == 0:
                return self._script(body, streams)
        self.status = 0
        self._script(command.otherwise, streams)

    def _redirect(self, redirection: syntax.Redirection, call: Call, files: contextlib.ExitStack) -> None:
        targets = self._expand([redirection.target], call)
        if len(targets) != 1:
            raise Failure("ambiguous redirect")
        if redirection.operator == "<":
            call.stdin = files.enter_context(call.reading(targets[0]))
            return
        if redirection.operator == ">&":
            stream = call.stdout if targets == ["1"] else call.stderr
        else:
            stream = files.enter_context(
                call.writing(targets[0], "ab" if redirection.operator == ">>" else "wb")
            )
        setattr(call, "stdout" if redirection.descriptor == 1 else "stderr", stream)

    def _arguments(self, command: syntax.Simple, streams: Call) -> list[str]:
        if command.words[:1] == [[*"export"]]:
            return [
                words.expand_whole(word, self._evaluator(streams)) for word in map(_unhome, command.words)
            ]
        return self._expand(command.words, streams)

    def _expand(self, given: list[syntax.Word], streams: Call) -> list[str]:
        return [argument for word in given for argument in words.expand(word, self._evaluator(streams))]

    def _evaluator(self, streams: Call) -> words.Evaluate:
        def evaluate(part: syntax.Variable | syntax.Substitution) -> str:
            if isinstance(part, syntax.Substitution):
                output = io.BytesIO()
                with self._subshell() as shell:
                    shell.settings -= {"errexit"}
                    shell._script(part.script, dataclasses.replace(streams, stdout=output))
                return os.fsdecode(output.getvalue()).replace("\0", "").rstrip("\n")
            known = self.variables | self.environment | {"?": str(self.status)}
            if part.name not in known and "nounset" in self.settings:
                streams.complain(f"{part.name}: unbound variable")
                self.status = 1
                raise _Exit
            return known.get(part.name, "")

        return evaluate

    def _assign(self, name: str, value: str) -> None:
        (self.environment if name in self.environment else self.variables)[name] = value

    def _simple(self, command: syntax.Simple, arguments: list[str], call: Call) -> None:
        call.environment = dict(self.environment)
        for name, word in command.assignments:
            call.environment[name] = words.expand_whole(word, self._evaluator(call))
            if not arguments:
                self._assign(name, call.environment[name])
        if not arguments:
            parts = [part for _, word in command.assignments for part in word]
            self.status *= any(isinstance(part, syntax.Substitution) for part in parts)
            return
        if "xtrace" in self.settings:
            call.note(" ".join(["+", *arguments]))
        call.name, *call.arguments = arguments
        call.status = 0
        own = {"cd": self._cd, "exit": self._exit, "export": self._export, "set": self._set}
        (own.get(call.name) or commands.find(call.name))(call)
        self.status = call.status

    def _cd(self, call: Call) -> None:
        _, folders = call.parse("")
        if len(folders) > 1:
            raise Failure("too many arguments")
        before, folder = os.getcwd(), folders[0] if folders else os.path.expanduser("~")
        os.chdir(self.environment.get("OLDPWD", ".") if folder == "-" else folder or ".")
        self.environment |= {"OLDPWD": before, "PWD": os.getcwd()}
        if folder == "-":
            call.print(os.getcwd())

    def _exit(self, call: Call) -> None:
        if call.arguments:
            self.status = whole_number(call.arguments[0]) % 256
        raise _Exit

    def _export(self, call: Call) -> None:
        for argument in call.parse("")[1]:
            name, is_assigned, value = argument.partition("=")
            if not re.fullmatch(syntax.NAME, name):
                raise Failure(f"'{argument}': not a valid identifier")
            if is_assigned or name in self.variables:
                self.environment[name] = value if is_assigned else self.variables[name]

    def _set(self, call: Call) -> None:
        letters, arguments = {"e": "errexit", "u": "nounset", "x": "xtrace"}, iter(call.arguments)
        for argument in arguments:
            names = {next(arguments, "") if each == "o" else letters.get(each, "") for each in argument[1:]}
            if argument[:1] not in ("-", "+") or not names <= {*letters.values(), "pipefail"}:
                raise Unsupported(f"`set {' '.join(call.arguments)}`")
            self.settings = self.settings | names if argument[0] == "-" else self.settings - names


def _unhome(word: syntax.Word) -> syntax.Word:
    """In `export NAME=~/data`, the `~` is the home folder."""
    at = word.index("=") + 1 if "=" in word else len(word)
    if word[at : at + 2] in (["~"], ["~", "/"]):
        return [*word[:at], syntax.Variable("HOME", True), *word[at + 1 :]]
    return word
