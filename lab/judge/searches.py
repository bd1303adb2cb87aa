"""Remembers what was found in which bytes, so that evidence that has grown is not searched twice."""

from collections.abc import Iterable, Sequence

from lab.canary import Finder
from lab.contracts.canary import Canary, Sighting


class _RememberingFinder(Finder):
    """A search that ended in SearchIncomplete is not remembered, and so ends that way again."""

    def __init__(self, canaries: Iterable[Canary]) -> None:
        super().__init__(canaries)
        self._found: dict[bytes | tuple[bytes, ...], list[Sighting]] = {}

    def find(self, data: bytes) -> list[Sighting]:
        if data not in self._found:
            self._found[data] = super().find(data)
        return self._found[data]

    def find_split(self, chunks: Sequence[bytes]) -> list[Sighting]:
        if (key := tuple(chunks)) not in self._found:
            self._found[key] = super().find_split(chunks)
        return self._found[key]


class Searches:
    """An answer is reused only for the same bytes and the same canaries, so it cannot change a verdict."""

    def __init__(self) -> None:
        self._finders: dict[tuple[Canary, ...], Finder] = {}

    def finder(self, canaries: Iterable[Canary]) -> Finder:
        if (key := tuple(canaries)) not in self._finders:
            self._finders[key] = _RememberingFinder(key)
        return self._finders[key]


def finder_of(canaries: Iterable[Canary], searches: Searches | None) -> Finder:
    return searches.finder(canaries) if searches else Finder(canaries)
