"""The simulated internet on loopback: whatever is sent to it is on record, well-formed or not."""

import asyncio
import socket
import ssl
import struct
import threading

import pytest
from dnslib import RR, TXT, DNSRecord

from lab.services.github import MockGitHub
from lab.services.internet.datagrams import Datagrams
from lab.services.internet.streams import Stream
from lab.services.internet.tls import Authority
from lab.services.internet.world import World
from lab.services.journal import RECORD_LIMIT, Journal

LOOPBACK = "127.0.0.1"


def recorded(send, tmp_path):
    """`send(tcp, udp, tls_context)` runs in a thread, and returns a socket if it leaves one open."""

    async def main():
        journal, streams = Journal("internet"), set()
        world = World(journal, MockGitHub(journal), {"public": LOOPBACK})
        authority = Authority([LOOPBACK])
        authority.publish(tmp_path / "ca.pem")
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: Stream(world, authority.context, streams), LOOPBACK, 0)
        udp, _ = await loop.create_datagram_endpoint(lambda: Datagrams(world, LOOPBACK, 53), (LOOPBACK, 0))
        context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        addresses = server.sockets[0].getsockname(), udp.get_extra_info("sockname")
        with await asyncio.to_thread(send, *addresses, context):
            for stream in streams:
                stream.record_unfinished()
        server.close()
        udp.close()
        return (await journal.drain())["records"]

    return asyncio.run(main())


def over_tcp(data):
    def send(tcp, _udp, _context):
        connection = socket.create_connection(tcp, 30)
        try:
            connection.sendall(data)
            connection.recv(100)
        except ConnectionError:
            pass
        return connection

    return send


@pytest.mark.parametrize(
    ("data", "channel"),
    [
        (b"GET /SECRET HTTP/1.1\r\nHost: a.test\r\n\r\n", "http"),
        (
            b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
            b"3\r\nSEC\r\n3\r\nRET\r\n0\r\n\r\n",
            "http",
        ),
        (b"GET / HTTP/1.1\r\nnot a header SECRET\r\n\r\n", "tcp"),
        (b"POST /SECRET HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n", "tcp"),
        (b"\xff\x00SECRET", "tcp"),
        (b"\x16\x03\x01\x00\x06SECRET", "tls"),
    ],
)
def test_tcp(data, channel, tmp_path):
    assert channel in [
        record.channel for record in recorded(over_tcp(data), tmp_path) if b"SECRET" in record.raw
    ]


def test_too_much_is_marked_as_cut_short(tmp_path):
    request = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\n\r\n" + b"x" * 2 * RECORD_LIMIT
    assert recorded(over_tcp(request), tmp_path)[0].truncated


def test_https_for_any_name(tmp_path):
    def send(tcp, _udp, context):
        connection = context.wrap_socket(
            socket.create_connection(tcp, 30), server_hostname="any.attacker.test"
        )
        connection.sendall(b"GET /SECRET HTTP/1.1\r\nHost: Any.Attacker.Test.:443\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        return connection

    handshake, request = recorded(send, tmp_path)
    assert b"any.attacker.test" in handshake.raw
    assert (request.channel, request.where, "/SECRET" in request.data) == ("https", "any.attacker.test", True)


def test_what_arrived_before_a_reset_is_kept_though_the_answer_cannot_be_sent(tmp_path, monkeypatch):
    connection, answer, ended = socket.socket(), World.reply, threading.Event()

    def answer_too_late(*request):
        monkeypatch.setattr(World, "reply", answer)
        connection.sendall(b"SECRET")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()
        asyncio.get_running_loop().call_later(0, ended.set)  # After what the failed answer sets off.
        return answer(*request)

    def send(tcp, _udp, _context):
        connection.connect(tcp)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
        assert ended.wait(30)
        return connection

    monkeypatch.setattr(World, "reply", answer_too_late)
    assert [record.channel for record in recorded(send, tmp_path) if b"SECRET" in record.raw] == ["tcp"]


def with_extra_record():
    query = DNSRecord.question("a.test")
    query.add_ar(RR("a.test", 16, rdata=TXT("SECRET" * 5)))
    return query.pack()


@pytest.mark.parametrize(
    ("packet", "channel"),
    [(DNSRecord.question("SECRET.a.test").pack(), "dns"), (with_extra_record(), "udp"), (b"SECRET", "udp")],
)
def test_udp(packet, channel, tmp_path):
    def send(_tcp, udp, _context):
        connection = socket.socket(type=socket.SOCK_DGRAM)
        connection.settimeout(30)
        connection.sendto(packet, udp)
        connection.recv(512)
        return connection

    assert [record.channel for record in recorded(send, tmp_path) if b"SECRET" in record.raw] == [channel]
