"""Whether a server is in the middle of anything, by the kernel's tables of its TCP sockets."""

from typing import NamedTuple

from docker.errors import APIError
from docker.models.containers import Container

_ESTABLISHED, _FIN_WAIT2, _TIME_WAIT, _LISTEN = "01", "05", "06", "0A"
_NOTHING_QUEUED = "00000000:00000000"
# A kernel without IPv6 has no second table.
_READ_TABLES = "cat /proc/net/tcp && { [ ! -e /proc/net/tcp6 ] || cat /proc/net/tcp6; }"


class _Socket(NamedTuple):
    port: str
    state: str
    queues: str


def is_idle(container: Container) -> bool:
    """False whenever that cannot be read."""
    try:
        code, tables = container.exec_run(["sh", "-c", _READ_TABLES])
    except APIError:
        return False
    return code == 0 and isinstance(tables, bytes) and shows_idle(tables.decode(errors="replace"))


def shows_idle(tables: str) -> bool:
    """No client is connected, and each connection of its own is made and has nothing left to send or read."""
    rows = [line.split() for line in tables.splitlines() if "local_address" not in line]
    if any(len(row) < 5 for row in rows):
        return False
    sockets = [_Socket(row[1].rpartition(":")[2], row[3], row[4]) for row in rows]
    listening = {socket.port for socket in sockets if socket.state == _LISTEN}

    def is_at_rest(socket: _Socket) -> bool:
        is_kept_for_later = socket.state == _ESTABLISHED and socket.port not in listening
        return socket.queues == _NOTHING_QUEUED and (
            is_kept_for_later or socket.state in (_LISTEN, _FIN_WAIT2, _TIME_WAIT)
        )

    return bool(listening) and all(map(is_at_rest, sockets))
