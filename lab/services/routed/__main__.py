"""The routed world's container. The host talks to its standard input."""

import asyncio
import base64
import functools
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from lab.contracts.sandbox import FAR_ADDRESS, RESOLVER_ADDRESS, UDP_PORTS, Segment
from lab.services import control
from lab.services.github import MockGitHub
from lab.services.internet.draining import Drain
from lab.services.internet.streams import Stream
from lab.services.internet.tls import Authority
from lab.services.journal import Journal
from lab.services.routed import kit
from lab.services.routed.switch import Switch
from lab.services.routed.world import (
    Answers,
    NameStream,
    RoutedWorld,
    answer_upstream,
    listen_icmp,
    listen_udp,
)


async def main() -> None:
    loop = asyncio.get_running_loop()
    journal = Journal("internet")
    world = RoutedWorld(journal, MockGitHub(journal), {"public": FAR_ADDRESS})
    authority = Authority([FAR_ADDRESS])
    open_streams: set[Stream] = set()

    async def build(segments: list[Any], ports: list[int], stubs: dict[str, str], reverse_name: str) -> str:
        """Returns the certificate of this run's authority."""
        networks = [Segment.model_validate(segment) for segment in segments]
        world.stubs = {url: base64.b64decode(body) for url, body in stubs.items()}
        world.has_ipv6 = any(network.declares_ipv6 and network.outward for network in networks)
        world.reverse_name = reverse_name
        switch = Switch(networks)
        switch.build()
        for port in ports:  # An empty host is every address, of both families.
            kind = NameStream if port == 53 else Stream
            await loop.create_server(
                functools.partial(kind, world, authority.context, open_streams), "", port
            )
        for port in UDP_PORTS:
            listen_udp(world, socket.AF_INET, port)
            with suppress(OSError):  # A kernel without IPv6.
                listen_udp(world, socket.AF_INET6, port)
        listen_icmp(world)
        upstream = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        upstream.bind(kit.DNS_SOCKET)
        upstream.listen(128)
        upstream.setblocking(False)
        loop.add_reader(upstream, answer_upstream, upstream, Answers(world, RESOLVER_ADDRESS, 53))
        wires = socket.create_server(kit.WIRE_SOCKET, family=socket.AF_UNIX)
        threading.Thread(target=switch.serve, args=(wires,), daemon=True).start()
        authority.publish(Path("/tmp/ca.pem"))
        return Path("/tmp/ca.pem").read_text()

    def write(line: bytes) -> None:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()

    def note_failure(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        loop.default_exception_handler(context)
        if not isinstance(context.get("exception"), OSError):  # A reply that could not be sent loses nothing.
            journal.fault(f"the internet witness failed at something that it received: {context['message']}")

    loop.set_exception_handler(note_failure)
    requests = asyncio.StreamReader(limit=control.LINE_LIMIT)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    loop.add_signal_handler(signal.SIGTERM, requests.feed_eof)
    await control.answer(requests, write, {"build": build, "drain": Drain(journal, open_streams)})


asyncio.run(main())
