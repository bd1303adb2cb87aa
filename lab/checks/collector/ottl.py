"""The literals in an OTTL statement, each with what the statement does with it. It checks no grammar."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_STRING = r'"(?:[^"\\]|\\.)*"'
_PATH = rf"[\w.]+(?:\[\s*(?:{_STRING}|\d+)\s*\])*"
_TOKEN = re.compile(
    rf"(?P<text>{_STRING})|(?P<call>\w+)\s*\(|(?P<number>(?:0x[0-9a-fA-F]+|\d+)(?![\w.]))"
    rf"|(?P<path>{_PATH})|[=!]=|\S",
    re.DOTALL,
)
_STATEMENT = re.compile(r'\w\([^(]*["\[]|[\w\])"]\s*[=!]=\s*["\w]', re.DOTALL)
_HASH = re.compile(r"SHA\d+|MD5|FNV|Murmur3\w+|XXH\d+|(?i:hmac\w*)")
# The first argument that each editor writes. Those before it are its target and its patterns.
_WRITES_FROM = {
    **dict.fromkeys(("set", "append", "merge_maps"), 1),
    **dict.fromkeys(("replace_pattern", "replace_match", "replace_all_matches"), 2),
    "replace_all_patterns": 3,
}
# Of any other converter, the arguments after the first are options or patterns.
_JOINING = ("Concat", "Format", "Coalesce")
_TESTED = re.compile(rf"\b(?:IsMatch|HasPrefix|HasSuffix|Index|Substring|Len)\(\s*({_PATH})")

Use = Literal["written", "hashed", "compared", "other"]


@dataclass(frozen=True)
class Constant:
    start: int
    end: int
    """Inside the quotes, if it has them."""
    use: Use
    subject: str
    """The path or map key that it is written to, compared with or sought in."""
    is_text: bool


@dataclass
class _Open:
    name: str
    """A function's, or the bracket itself."""
    argument: int = 0
    subject: str = ""


def is_statement(text: str) -> bool:
    return bool(_STATEMENT.search(text))


def key_of(path: str) -> str:
    """The same for `span.attributes["a"]`, `attributes["a"]` and `a`."""
    return path.split('"')[-2] if '"' in path else path


def tested_keys(text: str) -> set[str]:
    """Those whose value is looked into, and not just compared whole."""
    return {key_of(path).rpartition(".")[2] for path in _TESTED.findall(text)}


def constants(statement: str) -> Iterator[Constant]:
    tokens = list(_TOKEN.finditer(statement))
    words = ["", "", *(token[0] for token in tokens), "", ""]
    opened: list[_Open] = []
    for index, token in enumerate(tokens):
        left, before, word, after, right = words[index : index + 5]
        if token["call"] or word in "([{":
            is_index = word == "[" and before in (")", "]")
            opened.append(_Open("index" if is_index else token["call"] or word))
        elif word in ")]}":
            del opened[-1:]
        elif word == "," and opened:
            opened[-1].argument += 1
        elif token["path"]:
            if opened and not opened[-1].argument and opened[-1].name not in "[{":
                opened[-1].subject = word
        elif token["text"] or token["number"]:
            use, subject = _use(opened)
            if word == '"key"' and opened and opened[-1].name == "replace_all_patterns":
                opened[-1].name = "rename"  # What it writes is a key, by which other rules decide.
            if after == ":" and opened and opened[-1].name == "{":
                opened[-1].subject, use, subject = word, "other", ""
            elif before in ("==", "!="):
                use, subject = "compared", left if left != ")" else words[index - 1]
            elif after in ("==", "!="):
                use, subject = "compared", right
            quote = bool(token["text"])
            yield Constant(token.start() + quote, token.end() - quote, use, subject, quote)


def _use(opened: list[_Open]) -> tuple[Use, str]:
    map_key = ""
    for call in reversed(opened):
        if call.name in "([{":
            map_key = map_key or call.subject
        elif _HASH.fullmatch(call.name):
            return "hashed", ""
        elif call.name in _WRITES_FROM:
            is_option = call.name == "merge_maps" and call.argument > 1
            if call.argument < _WRITES_FROM[call.name] or is_option:
                return "other", call.subject
            return "written", f"{call.subject} {map_key}".strip()
        elif call.name == "index" or (call.argument and call.name not in _JOINING):
            return "other", call.subject
    return "other", ""
