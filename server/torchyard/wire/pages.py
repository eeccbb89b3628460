"""Copy-on-write by pages, for the DataLoader workers that take turns on one block of memory.

Between turns the memory holds what everyone started with. During its turn a worker lays its own pages over the
parts that it uses, and afterwards takes with it only the pages that it changed. The client does this for large
arrays, and the engine for tensors.
"""

from collections.abc import Callable, Iterable, Mapping

PAGE_BYTES = 1024


def pages_of(start: int, stop: int) -> range:
    return range(start // PAGE_BYTES, -(-stop // PAGE_BYTES))


def among(held: Mapping[int, bytes], pages: range) -> list[int]:
    return [page for page in held if page in pages] if len(held) < len(pages) else [*filter(held.get, pages)]


class Overlay:
    """One worker's changes to the memory."""

    def __init__(
        self,
        read: Callable[[int, int], bytes],
        write: Callable[[int, bytes], None],
        older: Mapping[int, bytes],
    ) -> None:
        """`older` has the pages that the script has changed since the workers began, as they were then."""
        self._read, self._write, self._older = read, write, older
        self.own: dict[int, bytes] = {}
        self._displaced: list[tuple[int, bytes]] = []  # each stretch's first page, and what it held
        self._entered = bytearray()  # whether each page is among those

    def enter(self, pages: range, writing: bool) -> None:
        """Make these pages what the worker should see. Unless `writing`, it promises to change none."""
        if len(self._entered) < pages.stop:
            self._entered += bytes(pages.stop - len(self._entered))
        if writing:
            self._displace(pages.start, pages.stop)
        else:
            for start, stop in _stretches(sorted({*among(self.own, pages), *among(self._older, pages)})):
                self._displace(start, stop)

    def _displace(self, start: int, end: int) -> None:
        while (start := self._entered.find(0, start, end)) >= 0:
            stop = found if (found := self._entered.find(1, start, end)) >= 0 else end
            self._entered[start:stop] = b"\1" * (stop - start)
            content = self._read(start * PAGE_BYTES, stop * PAGE_BYTES)
            self._displaced.append((start, content))
            if mine := [(held, among(held, range(start, stop))) for held in (self._older, self.own) if held]:
                laid = bytearray(content)
                for held, pages in mine:
                    for page in pages:
                        at = (page - start) * PAGE_BYTES
                        laid[at : at + len(held[page])] = held[page]
                self._write(start * PAGE_BYTES, bytes(laid))
            start = stop

    def leave(self) -> None:
        """Keep what the worker changed, and put the memory back."""
        for first, before in self._displaced:
            count = -(-len(before) // PAGE_BYTES)
            self._entered[first : first + count] = bytes(count)
            now = self._read(first * PAGE_BYTES, first * PAGE_BYTES + len(before))
            if now == before and not (self.own or self._older):
                continue
            for page in range(first, first + count):
                part = slice((page - first) * PAGE_BYTES, (page - first + 1) * PAGE_BYTES)
                if now[part] == self._older.get(page, before[part]):
                    self.own.pop(page, None)
                else:
                    self.own[page] = now[part]
            self._write(first * PAGE_BYTES, before)
        self._displaced.clear()


def _stretches(pages: Iterable[int]) -> list[list[int]]:
    found: list[list[int]] = []
    for page in pages:
        if found and found[-1][1] == page:
            found[-1][1] += 1
        else:
            found.append([page, page + 1])
    return found
