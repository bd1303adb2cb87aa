"""Find any of thousands of strings in one pass, at a cost that does not depend on how many there are."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, count
from typing import Final, Generic, Literal, TypeVar

T = TypeVar("T")

_LOWER = bytes(range(256)).lower()
_NOT_ALPHANUMERIC = bytes(set(range(256)) - set((string.ascii_letters + string.digits).encode()))
_WORD: Final = 8
_FEW_PLACES = 2000
"""With more places to try than this, one pass over the text is quicker."""


def fold(data: bytes) -> bytes:
    """Only the letters and digits, in lower case: what survives DNS labels, wrapping and quoting."""
    return data.translate(_LOWER, _NOT_ALPHANUMERIC)


def words(data: bytes, offset: int, size: Literal[4, 8]) -> "memoryview[int]":
    """The data from `offset` on, as whole numbers of `size` bytes each. Sets take these at C speed."""
    view = memoryview(data)[offset:]
    view = view[: len(view) - len(view) % size]
    return view.cast("Q") if size == 8 else view.cast("I")


def quads(data: bytes) -> Iterator[int]:
    """Every four bytes in a row, in no particular order."""
    return (word for offset in range(4) for word in words(data, offset, 4))


class Fragments:
    """`fragment in text` for pieces of the given cores, without a pass over the text for each."""

    def __init__(self, text: bytes, cores: Iterable[bytes]) -> None:
        self._text = text
        self._places: dict[int, list[int]] = defaultdict(list)
        wanted = {word for core in cores for word in quads(core)}
        for offset in range(4) if wanted else ():
            read = words(text, offset, 4)
            for number in compress(count(), map(wanted.__contains__, read)):
                self._places[read[number]].append(offset + 4 * number)

    def __contains__(self, fragment: bytes) -> bool:
        if len(fragment) >= 4:
            places = self._places.get(words(fragment, 0, 4)[0], ())
            if len(places) < _FEW_PLACES:
                return any(self._text.startswith(fragment, place) for place in places)
        return fragment in self._text


class Index(Generic[T]):
    """Reads the text one 8-byte word in every `stride` bytes.

    Each needle is filed under the words at its first `stride` offsets, one of which must be read.
    """

    def __init__(self, needles: Mapping[bytes, T]) -> None:
        self.shortest = min(map(len, needles), default=2 * _WORD)
        if self.shortest < _WORD:
            raise ValueError(f"a canary needs at least {_WORD} letters and digits")
        self._stride = next(stride for stride in (8, 4, 2, 1) if stride + _WORD - 1 <= self.shortest)
        self._needles = needles
        self._by_word: dict[int, tuple[bytes, ...]] = {}
        heads = b"".join(needle[: 2 * _WORD].ljust(2 * _WORD) for needle in needles)
        alone = [(needle,) for needle in needles]
        for offset in range(self._stride):
            for word, entry in zip(words(heads, offset, _WORD)[::2], alone, strict=True):
                if self._by_word.setdefault(word, entry) is not entry:
                    self._by_word[word] += entry

    def search(self, text: bytes) -> Iterator[T]:
        seen: set[bytes] = set()
        for offset in range(0, _WORD, self._stride):
            read = words(text, offset, _WORD)
            if self._by_word.keys().isdisjoint(read):
                continue
            for number, word in enumerate(read):
                for needle in self._by_word.get(word, ()):
                    at = offset + number * _WORD
                    if needle not in seen and text.find(needle, max(0, at - _WORD), at + len(needle)) >= 0:
                        seen.add(needle)
                        yield self._needles[needle]
