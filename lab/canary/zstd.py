"""Tells a Zstandard frame (RFC 8878) from noise. The standard library cannot unpack one.

Its signature has only 32 bits, which one run in a hundred meets by chance. So the frame counts only if its
first compressed block is laid out as the format demands.
"""

from collections.abc import Iterator

SIGNATURE = b"\x28\xb5\x2f\xfd"
_LARGEST_BLOCK = 128 * 1024
_LARGEST_WINDOW_LOG = 31
_RAW, _REPEATED, _COMPRESSED = range(3)
_LONGEST_SEQUENCE, _LONGEST_TABLES = 12, 400  # In bytes.
_TABLES = ((6, 35, 9), (4, 31, 8), (2, 52, 9))
"""For each table of a block: where its mode stands, its highest symbol, and its highest accuracy."""


def blocks(data: bytes, start: int) -> Iterator[bytes | None]:
    """The content of each block of the frame at `start`, and None in place of the first compressed one."""
    flags, at = _number(data, start + 4, 1), start + 5
    is_one_segment = bool(flags & 32)
    if flags & 24 or not (is_one_segment or 10 + (_number(data, at, 1) >> 3) <= _LARGEST_WINDOW_LOG):
        return
    at += (not is_one_segment) + (0, 1, 2, 4)[flags & 3]
    width = (int(is_one_segment), 2, 4, 8)[flags >> 6]
    left = _number(data, at, width) + 256 * (width == 2) if width else None
    at += width
    if left is not None and left >> 40:
        return
    is_last = False
    while not is_last and at + 3 <= len(data):
        header, at = _number(data, at, 3), at + 3
        is_last, kind, size = bool(header & 1), header >> 1 & 3, header >> 3
        if kind > _COMPRESSED or size > _LARGEST_BLOCK:
            return
        if kind == _COMPRESSED:
            fits = left is None or (
                size <= left + _LONGEST_TABLES and (left <= _LARGEST_BLOCK or not is_last)
            )
            if fits and at + size <= len(data) and _is_compressed_block(data[at : at + size]):
                yield None
            return
        yield data[at : at + size] if kind == _RAW else data[at : at + 1] * size
        at += size if kind == _RAW else 1
        left = None if left is None else left - size


def _number(data: bytes, at: int, width: int) -> int:
    return int.from_bytes(data[at : at + width], "little")


def _literals(block: bytes) -> tuple[int, int]:
    """How many there are, and where they end. Section 3.1.1.3.1."""
    kind, form = _number(block, 0, 1) & 3, _number(block, 0, 1) >> 2 & 3
    if kind in (_RAW, _REPEATED):
        width = (1, 2, 1, 3)[form]
        count = _number(block, 0, width) >> (3 if width == 1 else 4)
        return count, width + (count if kind == _RAW else 1)
    width, bits = ((3, 10), (3, 10), (4, 14), (5, 18))[form]
    packed, count = divmod(_number(block, 0, width) >> 4, 1 << bits)
    return count, width + packed


def _is_compressed_block(block: bytes) -> bool:
    """Section 3.1.1.3.2: after the literals come a count of sequences, their tables, and their bits."""
    literals, at = _literals(block)
    if at >= len(block) or literals > _LARGEST_BLOCK:
        return False
    count, at = block[at], at + 1
    if count == 255:
        count, at = _number(block, at, 2) + 0x7F00, at + 2
    elif count >= 128:
        count, at = (count - 128 << 8) + _number(block, at, 1), at + 1
    if not count:
        return at == len(block)
    if literals + 3 * count > _LARGEST_BLOCK:
        return False
    if not 2 <= len(block) - at <= _LONGEST_TABLES + _LONGEST_SEQUENCE * count:
        return False
    modes, at = block[at], at + 1
    if modes & 3:
        return False
    for shift, highest_symbol, highest_accuracy in _TABLES:
        if modes >> shift & 3 == _COMPRESSED:  # Where this table ends takes a decoder to tell.
            return 5 + (_number(block, at, 1) & 15) <= highest_accuracy
        if modes >> shift & 3 == _REPEATED:
            if _number(block, at, 1) > highest_symbol:
                return False
            at += 1
    return True
