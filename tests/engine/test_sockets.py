"""Squid loses its second of grace only when the kernel shows that it has nothing to finish."""

import pytest

from lab.engine.sockets import shows_idle

HEADER = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
PROXY_PORT, OWN_PORT = "0C38", "D431"


def row(port, state, queues="00000000:00000000"):
    return f"   0: 0200D50A:{port} 0300D50A:A001 {state} {queues} 00:00000000 00000000    13  0 4711\n"


LISTENING = HEADER + row(PROXY_PORT, "0A")


def test_ended_connections_and_one_kept_for_later_are_no_work():
    assert shows_idle(HEADER + row(OWN_PORT, "01") + LISTENING + row(PROXY_PORT, "06"))


@pytest.mark.parametrize(
    "tables",
    {
        "a client": LISTENING + row(PROXY_PORT, "01"),
        "a client that has sent all and left": LISTENING + row(PROXY_PORT, "08"),
        "a client not yet accepted": HEADER + row(PROXY_PORT, "0A", "00000000:00000001"),
        "connecting to a server": LISTENING + row(OWN_PORT, "02"),
        "bytes not yet sent": LISTENING + row(OWN_PORT, "01", "00000040:00000000"),
        "nothing listening": HEADER,
        "no table": "cat: no such file\n",
        "a table cut short": LISTENING + "   1: 0200D50A:0C38",
    }.items(),
    ids=lambda case: case[0],
)
def test_anything_else_keeps_the_grace(tables):
    assert not shows_idle(tables[1])
