"""The alternatives of a file's patterns that let requests by, and that no probe tries."""

import re
from collections.abc import Sequence

from lab.checks.squid.access import PATTERN_TYPES, Access, Acl, Value
from lab.checks.squid.hosts import Listed
from lab.checks.squid.probes import headers_tried, paths_tried
from lab.checks.squid.samples import MOST, past_the_limit, plain, samples

_REQUEST_TYPES = ("urlpath_regex", "browser", "req_header")
_SAMPLED_TYPES = (*PATTERN_TYPES, *_REQUEST_TYPES, "proxy_auth_regex")
# No more than a scheme or a port, as the requests to strangers have.
_ANY_HOST = re.compile(r"(\w+:)?[\W\d]*")
_NAMED = 10


class Untried:
    def __init__(self, access: Access, listed: Listed) -> None:
        self._listed = listed
        self.doubts: list[str] = []
        """Each may let by what no probe asked for, so the check cannot pass."""
        self.notes: list[str] = []
        """Each meets the same rule as an alternative that was tried."""
        self.rules: set[int] = set()
        """The rules of which a path or a header was left out."""
        for number, acls in access.openings():
            if access.rules[number].reachable:
                tried = {*map(plain, paths_tried(acls)), *headers_tried(acls)}
                for acl in (acl for acl in acls if acl.type in _SAMPLED_TYPES):
                    for value in acl.values[acl.type == "req_header" :]:
                        self._look_at(number, acl, value, tried)
        self.doubts, self.notes = list(dict.fromkeys(self.doubts)), list(dict.fromkeys(self.notes))

    def _look_at(self, rule: int, acl: Acl, value: Value, tried: set[str]) -> None:
        start = f"{value.place}: acl {acl.name}"
        left, more = past_the_limit(value.text)
        if left or more:
            self.doubts.append(
                f"{start}: only the first {MOST} alternatives of a pattern are sampled; split it into "
                f"several. Not tried: {_some(left, more)}"
            )
        if acl.type in _REQUEST_TYPES and (left := [s for s in samples(value.text) if plain(s) not in tried]):
            self.rules.add(rule)
            self.notes.append(f"{start}: other alternatives stood for {_some(left)}")
        if unusable := [one for one in self._listed.unusable.get(value, ()) if plain(one)]:
            names = [host.name for host in self._listed.hosts if host.acl == acl.name]
            is_known = all(
                _ANY_HOST.fullmatch(one) or any(name in one.lower() for name in names)
                for one in map(plain, unusable)
            )
            line = f"{start}: the lab can make no request of its own for {_some(unusable)}"
            (self.notes if is_known else self.doubts).append(line)


def _some(left: Sequence[str], more: bool = False) -> str:
    named = ", ".join(map(plain, left[:_NAMED])) or "the rest"
    rest = len(left) - _NAMED
    return f"{named} and {'over ' * more}{rest} more" if rest > 0 else named + " and more" * more
