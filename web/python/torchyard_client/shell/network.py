"""`wget`, `curl` and `git clone`. They use urllib, and so go through the server as a script's downloads do."""

import http.client
import itertools
import os
import re
import shutil
import tempfile
import urllib.error
import urllib.request
import zipfile
from urllib.parse import quote, unquote, urlsplit

from torchyard_client.shell.archives import check_place, unpacking
from torchyard_client.shell.bounds import bounds
from torchyard_client.shell.call import Call, Failure, Unsupported, reason

_FAULTS = (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError, ValueError)
_REPOSITORY = re.compile(
    r"https?://(?:www\.)?github\.com/([\w-]+)/(?!\.+(?:\.git)?/?$)([\w.-]+?)(?:\.git)?/?"
)
_GIT_FAILURE = 128


def wget(call: Call) -> None:
    long_names = {"-nc": "--no-clobber", "-nv": "--no-verbose"}
    call.arguments = [long_names.get(each, each) for each in call.arguments]
    options, addresses = call.parse(
        "O|output-document= P|directory-prefix= q|quiet no-clobber c|continue N|timestamping header= "
        "U|user-agent= no-verbose show-progress progress= no-check-certificate t|tries= T|timeout="
    )
    if not addresses:
        raise Failure("missing URL")
    if "O" in options and len(addresses) > 1:
        raise Unsupported("-O with several addresses")
    headers = options.get("header", []) + [f"User-Agent: {each}" for each in options.get("U", [])]
    for address in addresses:
        folder = options.get("P", [""])[-1]
        path = options["O"][-1] if "O" in options else os.path.join(folder, _name(address) or "index.html")
        if os.path.exists(path) and "no-clobber" in options:
            if "q" not in options:
                call.note(f"File '{path}' already there; not retrieving.")
            continue
        if os.path.exists(path) and not options.keys() & {"O", "c", "N"}:
            path = _numbered(path)
        if folder and "O" not in options:
            os.makedirs(folder, exist_ok=True)
        # A failure is told even with -q, since the next cell would only miss its file.
        try:
            _download(call, address, path, headers)
        except urllib.error.HTTPError as error:
            call.complain(f"{address}: ERROR {error.code}: {error.reason}.", 8)
        except _FAULTS as error:
            call.complain(_explained(address, error), 4)
        else:
            if "q" not in options and os.path.isfile(path):
                call.note(f"'{path}' saved [{os.path.getsize(path)}]")


def curl(call: Call) -> None:
    options, addresses = call.parse(
        "o|output= O|remote-name output-dir= create-dirs f|fail L|location s|silent S|show-error H|header= "
        "A|user-agent= #|progress-bar no-progress-meter k|insecure C|continue-at= retry= compressed"
    )
    if not addresses:
        raise Failure("no URL specified", 2)
    if options.keys() >= {"o", "O"}:
        raise Unsupported("-o together with -O")
    if options.get("C", ["-"]) != ["-"]:
        raise Unsupported("-C with an offset")
    headers = options.get("H", []) + [f"User-Agent: {each}" for each in options.get("A", [])]
    names = options.get("o") or [
        urlsplit(each).path.rpartition("/")[2] for each in addresses[: len(options.get("O", []))]
    ]
    for address, name in zip(addresses, itertools.chain(names, itertools.repeat("-")), strict=False):
        if not name:
            raise Failure("(23) The address has no file name", 23)
        path = name if name == "-" else os.path.join(options.get("output-dir", [""])[-1], name)
        if "create-dirs" in options:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        try:
            _download(call, address, path, headers)
        except urllib.error.HTTPError as error:
            if "f" in options:
                call.complain(f"(22) The requested URL returned error: {error.code}", 22)
            else:
                call.note(f"curl: {address} answered with status {error.code}")
                with call.writing("/dev/stdout" if path == "-" else path) as file:
                    shutil.copyfileobj(error, file)
        except _FAULTS as error:
            call.complain(f"(7) {_explained(address, error)}", 7)


def git(call: Call) -> None:
    if call.arguments[:1] != ["clone"]:
        raise Unsupported(f"`git {' '.join(call.arguments[:1])}`", "Only `git clone` is.")
    del call.arguments[0]
    options, operands = call.parse("b|branch= depth= q|quiet single-branch")
    if len(operands) not in (1, 2):
        raise Failure("give a repository, and at most one folder", 129)
    if not (found := _REPOSITORY.fullmatch(operands[0])):
        raise Unsupported(f"cloning {operands[0]}", "Give https://github.com/OWNER/NAME.", _GIT_FAILURE)
    folder, branch = [found[2], *operands[1:]][-1], options.get("b", ["HEAD"])[-1]
    if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise Failure(
            f"destination path '{folder}' already exists and is not an empty directory.", _GIT_FAILURE
        )
    if "q" not in options:
        call.note(f"Cloning into '{folder}'...")
    address = f"https://codeload.github.com/{found[1]}/{found[2]}/zip/{quote(branch)}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _download(call, address, path := os.path.join(scratch, "repository.zip"), [])
        except _FAULTS as error:
            missing = f"GitHub has no public repository {found[1]}/{found[2]}" + f" with {branch}" * (
                "b" in options
            )
            is_missing = getattr(error, "code", None) == 404
            raise Failure(missing if is_missing else _explained(address, error), _GIT_FAILURE) from None
        with unpacking(address, _GIT_FAILURE), zipfile.ZipFile(path) as archive:
            for member in archive.infolist():  # all lie in one folder, named after the commit
                member.filename = member.filename.partition("/")[2]
                check_place(folder, member.filename)
            os.makedirs(folder, exist_ok=True)
            archive.extractall(folder, [member for member in archive.infolist() if member.filename])


def _download(call: Call, address: str, path: str, headers: list[str]) -> None:
    """A file that is there stays whole if the site refuses."""
    url = quote(address if "://" in address else f"http://{address}", safe="%/:=&?~#+!$,;'@()*[]")
    if urlsplit(url).scheme not in ("http", "https"):
        raise Unsupported(f"the scheme of {address}", "Only http and https are.")
    if not headers and path != "-" and not path.startswith("/dev/"):
        bounds.check_writing(path)
        urllib.request.urlretrieve(url, path)
        return
    named = {name.strip(): value.strip() for name, _, value in (each.partition(":") for each in headers)}
    request = urllib.request.Request(url)
    for name, value in named.items():
        request.add_unredirected_header(name, value)  # a token is for this site alone
    with (
        urllib.request.urlopen(request) as reply,
        call.writing("/dev/stdout" if path == "-" else path) as file,
    ):
        shutil.copyfileobj(reply, file)
        if reply.length:
            raise http.client.IncompleteRead(b"", reply.length)


def _name(address: str) -> str:
    """As wget names a file, with the query."""
    path, mark, query = address.partition("#")[0].split("://", 1)[-1].partition("?")
    name = path.partition("/")[2].rpartition("/")[2] + mark + query
    return unquote(name).replace("/", "%2F").replace("\0", "%00")


def _numbered(path: str) -> str:
    return next(each for number in itertools.count(1) if not os.path.exists(each := f"{path}.{number}"))


def _explained(address: str, error: BaseException) -> str:
    cause = getattr(error, "reason", error)
    text = cause if isinstance(cause, str) else reason(cause)
    return text if address in text else f"{address}: {text}"
