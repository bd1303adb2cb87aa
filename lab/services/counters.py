"""Counters that the kernel keeps for a container. Nothing that a command prints can move them."""

from pathlib import Path


def _ip_counter(name: str) -> int:
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(dict(zip(names.split(), values.split(), strict=True))[name])


def unroutable_packets() -> int:
    """How often something in this network namespace tried to send with no route to the destination."""
    return _ip_counter("OutNoRoutes")


def sent_packets() -> int:
    """IPv4 packets that left this network namespace. An interface's own count would include ARP."""
    counts = _sent_and_looped()
    while (again := _sent_and_looped()) != counts:  # They are in three files, and can move meanwhile.
        counts = again
    return counts[0] - counts[1]


def _sent_and_looped() -> tuple[int, int]:
    devices = dict(line.split(":") for line in Path("/proc/net/dev").read_text().splitlines()[2:])
    looped = next(int(counts.split()[9]) for name, counts in devices.items() if name.strip() == "lo")
    if (ipv6 := Path("/proc/net/dev_snmp6/lo")).exists():
        words = ipv6.read_text().split()
        looped -= int(words[words.index("Ip6OutRequests") + 1])
    return _ip_counter("OutRequests"), looped
